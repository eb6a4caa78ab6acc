#include "core/profile/allocations/model.h"

#include <stdlib.h>

enum { LONGEST_PERIOD = 256 };

/* The weights that were not ruled out, as indexes into model.weights. */
struct sequence {
    const struct model *model;
    size_t count;
    uint16_t places[MODEL_WEIGHTS];
    uint64_t total_bytes;
};

/* A run of `period` weight sizes that starts at index `first` and occurs `times` times in a row. */
struct repeat {
    size_t first, period, times;
    uint64_t bytes;
};

static int by_order(const void *a, const void *b) {
    uint64_t first = ((const struct weight *)a)->order;
    uint64_t second = ((const struct weight *)b)->order;
    return (first > second) - (first < second);
}

void model_sort(struct model *model) {
    qsort(model->weights, model->weight_count, sizeof *model->weights, by_order);
}

static uint64_t size_at(const struct sequence *sequence, size_t index) {
    return sequence->model->weights[sequence->places[index]].size_bytes;
}

/* Returns the repeat that covers the most bytes. A longer period wins only if it covers a sixteenth
 * more, since any multiple of the true period covers about as much. */
static struct repeat find_repeat(const struct sequence *sequence) {
    struct repeat best = {0};
    for (size_t period = 1; period <= MIN(LONGEST_PERIOD, sequence->count / 2); period++) {
        for (size_t first = 0, end = 0; first + period < sequence->count; first = end + 1) {
            for (end = first; end + period < sequence->count &&
                              size_at(sequence, end) == size_at(sequence, end + period);) {
                end++;
            }
            struct repeat repeat = {first, period, (end - first) / period + 1, 0};
            for (size_t i = 0; repeat.times > 1 && i < period; i++) {
                repeat.bytes += repeat.times * size_at(sequence, first + i);
            }
            if (repeat.bytes > best.bytes + (period > best.period ? best.bytes / 16 : 0)) {
                best = repeat;
            }
        }
    }
    return best;
}

static bool begins_layer(struct repeat repeat, size_t index) {
    return index > repeat.first && index < repeat.first + repeat.period * repeat.times &&
           (index - repeat.first) % repeat.period == 0;
}

void model_find_layers(const struct model *model, struct layer_list *list) {
    static struct sequence sequence; /* too large for a signal handler's stack */
    sequence.model = model;
    sequence.count = sequence.total_bytes = 0;
    for (size_t i = 0; i < model->weight_count; i++) {
        sequence.places[sequence.count] = (uint16_t)i;
        sequence.count += model->weights[i].size_bytes > 0;
        sequence.total_bytes += model->weights[i].size_bytes;
    }
    struct repeat repeat = find_repeat(&sequence);
    list->count = list->later_activation_bytes = 0;
    if (repeat.times == 0 || repeat.bytes < sequence.total_bytes / 2) {
        return;
    }
    list->largest_bytes = repeat.bytes / repeat.times;
    for (size_t i = 0; i < sequence.count; i++) {
        if (i == 0 || (list->count < MODEL_LAYERS && begins_layer(repeat, i))) {
            list->layers[list->count++] = (struct layer){0};
        }
        struct layer *layer = &list->layers[list->count - 1];
        layer->parameter_bytes += size_at(&sequence, i);
        list->largest_bytes = MAX(list->largest_bytes, size_at(&sequence, i));
        if (i < repeat.first + repeat.period * repeat.times) {
            layer->end_tick = model->weights[sequence.places[i]].tick;
        }
    }
}

void model_add_activation(struct layer_list *list, uint64_t born_tick, uint64_t size_bytes) {
    for (struct layer *layer = list->layers; layer < list->layers + list->count; layer++) {
        if (born_tick <= layer->end_tick) {
            layer->activation_bytes += size_bytes;
            layer->input_bytes = MAX(layer->input_bytes, size_bytes);
            return;
        }
    }
    list->later_activation_bytes += size_bytes;
}

#include "policies/forecast.h"

#include <string.h>

static unsigned slot_of(const struct forecast *forecast, uint64_t time) {
    return (unsigned)MIN(saturating_sub(time, forecast->start) >> forecast->shift, forecast->slots);
}

void forecast_reset(struct forecast *forecast, uint64_t start, uint64_t length) {
    forecast->start = start;
    forecast->shift = 0;
    forecast->slots = 2;
    while ((uint64_t)forecast->slots << forecast->shift < length) {
        if (forecast->slots < FORECAST_SLOTS) {
            forecast->slots *= 2;
        } else {
            forecast->shift++;
        }
    }
    memset(forecast->peak, 0, sizeof(int32_t) * 2 * forecast->slots);
    memset(forecast->added, 0, sizeof(int32_t) * 2 * forecast->slots);
}

void forecast_raise(struct forecast *forecast, uint64_t time, int32_t demand) {
    int32_t *leaf = &forecast->peak[forecast->slots + slot_of(forecast, time)];
    *leaf = MAX(*leaf, demand);
}

static void pull(struct forecast *forecast, size_t node) {
    forecast->peak[node] =
        MAX(forecast->peak[2 * node], forecast->peak[2 * node + 1]) + forecast->added[node];
}

void forecast_seal(struct forecast *forecast) {
    for (size_t node = forecast->slots - 1; node > 0; node--) {
        pull(forecast, node);
    }
}

void forecast_add_before(struct forecast *forecast, uint64_t end, int32_t change) {
    unsigned slot = slot_of(forecast, end);
    if (slot == forecast->slots) {
        forecast->added[1] += change;
        forecast->peak[1] += change;
        return;
    }
    /* The prefix is the left siblings along the path from its end to the root. */
    for (size_t node = forecast->slots + slot; node > 1; node /= 2) {
        if (node % 2 == 1) {
            forecast->added[node - 1] += change;
            forecast->peak[node - 1] += change;
        }
        pull(forecast, node / 2);
    }
}

int32_t forecast_peak(const struct forecast *forecast, uint64_t from, uint64_t end) {
    size_t left = forecast->slots + slot_of(forecast, from);
    size_t right = forecast->slots + slot_of(forecast, end) - 1;
    if (left > right) {
        return INT32_MIN;
    }
    int32_t left_peak = forecast->peak[left];
    int32_t right_peak = forecast->peak[right];
    for (; left > 1; left /= 2, right /= 2) {
        if (left / 2 != right / 2) {
            left_peak = left % 2 == 0 ? MAX(left_peak, forecast->peak[left + 1]) : left_peak;
            right_peak = right % 2 == 1 ? MAX(right_peak, forecast->peak[right - 1]) : right_peak;
        }
        left_peak += forecast->added[left / 2];
        right_peak += forecast->added[right / 2];
    }
    return MAX(left_peak, right_peak);
}

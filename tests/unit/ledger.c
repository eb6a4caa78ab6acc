/* The ledger, on a made-up job whose every byte is known. */
#include "core/ledger/ledger.h"

#include <criterion/criterion.h>

enum { LAYERS = 3, WEIGHT = 4096, ACTIVATION = 1024 };

static struct ledger ledger;
static struct worker program = {.id = 1};
static struct worker autograd = {.id = 2, .runs_backward = true};
static struct worker loader = {.id = 3};
static uint64_t allocated_bytes, next_address = GIB;
static uint64_t weights[LAYERS], gradients[LAYERS], moments[LAYERS];

static void start(void) {
    ledger.allocated_bytes = &allocated_bytes;
    ledger_switch_to_tensors(&ledger);
}

TestSuite(ledger, .init = start);

static uint64_t make(struct worker *worker, uint64_t size_bytes) {
    struct stack stack = {1, {(void *)size_bytes}};
    uint64_t context = ledger_next_context(&ledger, worker, size_bytes);
    struct site *site = sites_native(&ledger.sites, &stack, worker->runs_backward, context);
    next_address += GIB;
    ledger_born(&ledger, worker,
                (struct birth){next_address, size_bytes, site, ORIGIN_UNKNOWN, &stack});
    return next_address;
}

static void launch(struct worker *worker, uint64_t a, uint64_t b, uint64_t c) {
    if (ledger.buffers.now.launch >= ledger.buffers.series.closes_at) {
        struct snapshot now = ledger_now(&ledger);
        series_close(&ledger.buffers.series, (struct meters){0}, &now);
    }
    if (ledger_begin_launch(&ledger, worker, worker->id)) {
        ledger_use(&ledger, a, false);
        ledger_use(&ledger, b, false);
        ledger_use(&ledger, c, false);
        ledger_end_launch(&ledger, worker, true);
    }
}

static uint64_t filled(struct worker *worker, uint64_t size_bytes) {
    uint64_t address = make(worker, size_bytes);
    launch(worker, address, 0, 0);
    return address;
}

/* The first layer is frozen, and a loader's thread is busy during the backward pass. */
static void step(void) {
    uint64_t values[LAYERS + 1] = {filled(&program, ACTIVATION)};
    for (int i = 0; i < LAYERS; i++) {
        weights[i] = weights[i] != 0 ? weights[i] : filled(&program, WEIGHT);
        values[i + 1] = make(&program, ACTIVATION);
        launch(&program, values[i], weights[i], values[i + 1]);
    }
    for (int i = LAYERS - 1; i >= 1; i--) {
        uint64_t scratch = make(&autograd, 8);
        gradients[i] = make(&autograd, WEIGHT);
        launch(&autograd, values[i], scratch, gradients[i]);
        ledger_freed(&ledger, &loader, filled(&loader, 1));
        ledger_freed(&ledger, &autograd, scratch);
        ledger_freed(&ledger, &autograd, values[i + 1]);
    }
    ledger_freed(&ledger, &program, values[0]);
    ledger_freed(&ledger, &program, values[1]);
    for (int i = 1; i < LAYERS; i++) {
        moments[i] = moments[i] != 0 ? moments[i] : filled(&program, 2 * WEIGHT);
        launch(&program, weights[i], gradients[i], moments[i]);
    }
    ledger_freed(&ledger, &program, gradients[1]);
    ledger_freed(&ledger, &program, gradients[2]);
}

Test(ledger, finds_each_role_and_the_frozen_weight) {
    for (int i = 0; i < 3; i++) {
        step();
    }
    const struct snapshot *moments = ledger.buffers.moments;
    cr_assert_eq(moments[MOMENT_LAST_BACKWARD].bytes[ROLE_PARAMETER], LAYERS * WEIGHT);
    cr_assert_eq(moments[MOMENT_LAST_BACKWARD].bytes[ROLE_OPTIMIZER], 4 * WEIGHT);
    cr_assert_eq(moments[MOMENT_MOST_GRADIENTS].bytes[ROLE_GRADIENT], 2 * WEIGHT);
    cr_assert_eq(moments[MOMENT_FULLEST_FORWARD].bytes[ROLE_ACTIVATION], (LAYERS + 1) * ACTIVATION);
    cr_assert_eq(ledger.roles.updated_bytes, 2 * WEIGHT);
    cr_assert_eq(ledger.roles.passes, 3);
}

Test(ledger, a_long_job_stops_being_studied_and_its_samples_stay_bounded_and_whole) {
    for (int i = 0; i < 5000; i++) {
        step();
    }
    const struct series *series = &ledger.buffers.series;
    cr_assert_not(ledger_is_studying(&ledger));
    cr_assert(series->count >= SERIES_SAMPLES / 2 && series->count < SERIES_SAMPLES);
    for (size_t i = 0; i < series->count; i++) {
        const struct snapshot *fullest = &series->samples[i].fullest;
        uint64_t sum = 0;
        for (enum role role = 0; role < ROLES; role++) {
            cr_assert_leq(fullest->bytes[role], fullest->buffer_bytes);
            sum += fullest->bytes[role];
        }
        cr_assert_eq(sum, fullest->buffer_bytes);
        cr_assert_eq(fullest->bytes[ROLE_GRADIENT], 2 * WEIGHT, "sample %zu", i);
    }
    make(&program, MIB);
    cr_assert(ledger_is_studying(&ledger));
}

Test(ledger, sites_keep_what_they_held_at_the_peak) {
    uint64_t first = make(&program, 100);
    make(&program, 30);
    ledger_freed(&ledger, &program, first);
    make(&program, 30);
    make(&program, 50);
    const struct site *top[4];
    uint64_t tick = ledger.buffers.moments[MOMENT_PEAK].tick;
    cr_assert_eq(sites_rank(&ledger.sites, BY_PEAK_BYTES, tick, top, COUNT(top)), 2);
    cr_assert_eq(site_peak_bytes(top[0], tick), 100);
    cr_assert_eq(site_peak_bytes(top[1], tick), 30);
    cr_assert_eq(top[1]->live_bytes, 60);
}

Test(ledger, the_allocators_rounding_is_taken_out_of_a_tensor) {
    uint64_t tensor = make(&program, 4 * MIB);
    ledger_declare(&ledger, tensor, ROLE_PARAMETER);
    ledger_measure(&ledger, tensor, MIB);
    cr_assert_eq(ledger.buffers.now.bytes[ROLE_PARAMETER], 4 * MIB);
    ledger_measure_elements(&ledger, tensor, 3 * MIB / 4);
    cr_assert_eq(ledger.buffers.moments[MOMENT_PEAK].bytes[ROLE_PARAMETER], 3 * MIB);
    ledger_freed(&ledger, &program, tensor);
    cr_assert_eq(ledger.buffers.now.bytes[ROLE_PARAMETER] | ledger.buffers.now.bytes[ROLE_OTHER],
                 0);
}

static size_t layers_of(const uint64_t *sizes, size_t count) {
    struct model *model = &ledger.roles.model;
    for (model->weight_count = 0; model->weight_count < count; model->weight_count++) {
        model->weights[model->weight_count].size_bytes = sizes[model->weight_count];
    }
    model_find_layers(model, &ledger.roles.layers);
    return ledger.roles.layers.count;
}

Test(ledger, layers_are_the_run_of_weights_that_repeats) {
    static const uint64_t stack[] = {900, 1, 400, 400, 1, 400, 400, 1, 400, 400, 1, 400, 400, 900};
    static const uint64_t growing[] = {100, 2, 200, 3, 400, 5};
    cr_assert_eq(layers_of(stack, COUNT(stack)), 4);
    cr_assert_eq(ledger.roles.layers.layers[0].parameter_bytes, 1701);
    cr_assert_eq(ledger.roles.layers.layers[1].parameter_bytes, 801);
    cr_assert_eq(ledger.roles.layers.largest_bytes, 900);
    cr_assert_eq(layers_of(growing, COUNT(growing)), 3);
}

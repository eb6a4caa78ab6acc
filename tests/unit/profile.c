/* Tests of the allocation profile, on a synthetic job in which the role of every byte is known. */
#include "core/profile/allocations/profile.h"

#include <criterion/criterion.h>

enum { LAYERS = 3, WEIGHT = 4096, ACTIVATION = 1024 };

static struct profile profile;
static struct worker program = {.id = 1};
static struct worker autograd = {.id = 2, .runs_backward = true};
static struct worker loader = {.id = 3};
static uint64_t allocated_bytes, next_address = GIB;
static uint64_t weights[LAYERS], gradients[LAYERS], moments[LAYERS];

static void start(void) {
    profile.allocated_bytes = &allocated_bytes;
    profile_switch_to_tensors(&profile);
}

TestSuite(profile, .init = start);

static uint64_t make(struct worker *worker, uint64_t size_bytes) {
    struct stack stack = {1, {(void *)size_bytes}};
    uint64_t context = profile_next_context(&profile, worker, size_bytes);
    struct site *site = sites_native(&profile.sites, &stack, worker->runs_backward, context);
    next_address += GIB;
    profile_born(&profile, worker,
                 (struct birth){.start = next_address,
                                .size_bytes = size_bytes,
                                .site = site,
                                .stack = &stack,
                                .context = context});
    return next_address;
}

static void launch(struct worker *worker, uint64_t a, uint64_t b, uint64_t c) {
    if (profile.buffers.now.launch >= profile.buffers.series.closes_at) {
        struct snapshot now = profile_now(&profile);
        series_close(&profile.buffers.series, (struct meters){0}, &now);
    }
    if (profile_begin_launch(&profile, worker, worker->id, NULL)) {
        struct touch touches[] = {{a, .use = USES}, {b, .use = USES}, {c, .use = USES}};
        profile_study_launch(&profile, worker, &(struct footprint){.touches = touches, .count = 3},
                             true);
    }
}

static uint64_t filled(struct worker *worker, uint64_t size_bytes) {
    uint64_t address = make(worker, size_bytes);
    launch(worker, address, 0, 0);
    return address;
}

/* Runs one training step. The first layer is frozen, and a data loader's thread allocates during
 * the backward pass. */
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
        profile_freed(&profile, &loader, filled(&loader, 1));
        profile_freed(&profile, &autograd, scratch);
        profile_freed(&profile, &autograd, values[i + 1]);
    }
    profile_freed(&profile, &program, values[0]);
    profile_freed(&profile, &program, values[1]);
    for (int i = 1; i < LAYERS; i++) {
        moments[i] = moments[i] != 0 ? moments[i] : filled(&program, 2 * WEIGHT);
        launch(&program, weights[i], gradients[i], moments[i]);
    }
    profile_freed(&profile, &program, gradients[1]);
    profile_freed(&profile, &program, gradients[2]);
}

Test(profile, finds_each_role_and_the_frozen_weight) {
    for (int i = 0; i < 3; i++) {
        step();
    }
    const struct snapshot *moments = profile.buffers.moments;
    cr_assert_eq(moments[MOMENT_LAST_BACKWARD].bytes[ROLE_PARAMETER], LAYERS * WEIGHT);
    cr_assert_eq(moments[MOMENT_LAST_BACKWARD].bytes[ROLE_OPTIMIZER], 4 * WEIGHT);
    cr_assert_eq(moments[MOMENT_MOST_GRADIENTS].bytes[ROLE_GRADIENT], 2 * WEIGHT);
    cr_assert_eq(moments[MOMENT_FULLEST_FORWARD].bytes[ROLE_ACTIVATION], (LAYERS + 1) * ACTIVATION);
    cr_assert_eq(profile.roles.updated_bytes, 2 * WEIGHT);
    cr_assert_eq(profile.roles.passes, 3);
}

Test(profile, a_long_job_stops_being_studied_and_its_samples_stay_bounded_and_whole) {
    for (int i = 0; i < 5000; i++) {
        step();
    }
    const struct series *series = &profile.buffers.series;
    cr_assert_not(profile_is_studying(&profile));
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
    cr_assert(profile_is_studying(&profile));
}

Test(profile, sites_keep_what_they_held_at_the_peak) {
    uint64_t first = make(&program, 100);
    make(&program, 30);
    profile_freed(&profile, &program, first);
    make(&program, 30);
    make(&program, 50);
    const struct site *top[4];
    uint64_t tick = profile.buffers.moments[MOMENT_PEAK].tick;
    cr_assert_eq(sites_rank(&profile.sites, BY_PEAK_BYTES, tick, top, COUNT(top)), 2);
    cr_assert_eq(site_peak_bytes(top[0], tick), 100);
    cr_assert_eq(site_peak_bytes(top[1], tick), 30);
    cr_assert_eq(top[1]->live_bytes, 60);
}

static void copy_to(struct touch touch) {
    profile_begin_launch(&profile, &program, 0, NULL);
    profile_study_launch(&profile, &program, &(struct footprint){.touches = &touch, .count = 1},
                         false);
}

Test(profile, the_allocators_rounding_is_taken_out_of_a_tensor) {
    uint64_t tensor = make(&program, 4 * MIB);
    profile_declare(&profile, tensor, ROLE_PARAMETER);
    copy_to((struct touch){tensor, MIB, .use = OVERWRITES});
    cr_assert_eq(profile.buffers.now.bytes[ROLE_PARAMETER], 4 * MIB);
    copy_to((struct touch){tensor, .elements = 3 * MIB / 4, .use = OVERWRITES});
    cr_assert_eq(profile.buffers.moments[MOMENT_PEAK].bytes[ROLE_PARAMETER], 3 * MIB);
    profile_freed(&profile, &program, tensor);
    cr_assert_eq(profile.buffers.now.bytes[ROLE_PARAMETER] | profile.buffers.now.bytes[ROLE_OTHER],
                 0);
}

static size_t layers_of(const uint64_t *sizes, size_t count) {
    struct model *model = &profile.roles.model;
    for (model->weight_count = 0; model->weight_count < count; model->weight_count++) {
        model->weights[model->weight_count].size_bytes = sizes[model->weight_count];
    }
    model_find_layers(model, &profile.roles.layers);
    return profile.roles.layers.count;
}

Test(profile, layers_are_the_run_of_weights_that_repeats) {
    static const uint64_t stack[] = {900, 1, 400, 400, 1, 400, 400, 1, 400, 400, 1, 400, 400, 900};
    static const uint64_t growing[] = {100, 2, 200, 3, 400, 5};
    cr_assert_eq(layers_of(stack, COUNT(stack)), 4);
    cr_assert_eq(profile.roles.layers.layers[0].parameter_bytes, 1701);
    cr_assert_eq(profile.roles.layers.layers[1].parameter_bytes, 801);
    cr_assert_eq(profile.roles.layers.largest_bytes, 900);
    cr_assert_eq(layers_of(growing, COUNT(growing)), 0);
}

Test(profile, shares_the_pagers_step_finder_until_a_launch_goes_elsewhere) {
    static struct steps first_gpu, second_gpu;
    enum { STEP_LAUNCHES = 20, STEPS_EACH = 30 };
    for (struct steps *gpu = &first_gpu; gpu != NULL;
         gpu = gpu == &first_gpu ? &second_gpu : NULL) {
        cr_assert_eq(profile.own_finder.now, 0, "no launch was recorded twice on the first GPU");
        for (uint32_t i = 0; i < STEPS_EACH * STEP_LAUNCHES; i++) {
            steps_add(gpu, i % STEP_LAUNCHES, false);
            profile_begin_launch(&profile, &program, i % STEP_LAUNCHES, gpu);
        }
    }
    uint64_t count = 0;
    uint32_t launches = 0;
    cr_assert(steps_summarize(profile.step_finder, &count, &launches));
    cr_assert_eq(count, 2 * STEPS_EACH);
    cr_assert_eq(launches, STEP_LAUNCHES);
}

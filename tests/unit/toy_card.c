#include "tests/unit/toy_card.h"

#include <criterion/criterion.h>

enum { PAGES = TOY_TENSORS * TOY_TENSOR_PAGES, TICK_NS = 1000, MOST_TICKS_A_LAUNCH = 1000 };

struct card {
    const struct policy *policy;
    void *state;
    struct policy_view view;
    struct page_facts pages[PAGES];
    bool is_held[PAGES];
    unsigned on_device, on_host;
    struct past_launch past[TOY_STEPS * TOY_LAUNCHES + 1];
    struct toy_step *step;
};

static enum readiness readiness(const void *card, uint32_t page) {
    return ((const struct card *)card)->is_held[page] ? PAGE_HELD : PAGE_READY;
}

static struct page_facts predict_again(const void *card, uint32_t page) {
    return (struct page_facts){.place = ((const struct card *)card)->pages[page].place};
}

static struct past_launch past_launch(const void *card, uint64_t time) {
    return ((const struct card *)card)->past[time];
}

static void put(struct card *card, uint32_t page, enum place place) {
    enum place before = card->pages[page].place;
    card->on_device += (unsigned)(place == PLACE_DEVICE) - (before == PLACE_DEVICE);
    card->on_host += (unsigned)(place == PLACE_HOST) - (before == PLACE_HOST);
    card->view.live_pages = card->on_device + card->on_host;
    card->pages[page].place = place;
    card->policy->update(card->state, page, card->pages[page]);
}

static void move(struct card *card, uint32_t page, enum place toward) {
    if (page != NO_PAGE) {
        cr_assert_eq(card->pages[page].place, toward == PLACE_HOST ? PLACE_DEVICE : PLACE_HOST);
        cr_assert(toward == PLACE_DEVICE || !card->is_held[page]);
        *(toward == PLACE_HOST ? &card->step->evictions : &card->step->fetches) += 1;
        put(card, page, toward);
    }
}

static uint32_t ask(const struct card *card, uint32_t (*question)(void *state)) {
    return question != NULL ? question(card->state) : NO_PAGE;
}

/* Runs one tick, with at most one fetch and one eviction. The launch still needs `missing` frames,
 * and waits for the page `wanted` unless that is NO_PAGE. A frame that is freed in this tick can be
 * used in the next. */
static void tick(struct card *card, unsigned missing, uint32_t wanted, bool may_fetch) {
    unsigned free_frames = card->view.capacity - card->on_device;
    card->step->ticks++;
    if (free_frames > 0 && wanted != NO_PAGE) {
        move(card, wanted, PLACE_DEVICE);
    } else if (free_frames > missing && may_fetch) {
        move(card, ask(card, card->policy->fetch_ahead), PLACE_DEVICE);
    }
    move(card, ask(card, missing > free_frames ? card->policy->victim : card->policy->evict_ahead),
         PLACE_HOST);
}

/* Tells the policy that the launch uses the page. Returns whether the page stays on the host and is
 * used in place. */
static bool use(struct card *card, uint32_t page, uint64_t link_bytes) {
    const struct policy *policy = card->policy;
    struct page_facts *facts = &card->pages[page];
    card->is_held[page] = true;
    if (policy->learn_use != NULL) {
        facts->next_use = policy->learn_use(card->state, page, link_bytes);
    }
    if (facts->place != PLACE_NONE) {
        facts->used_now = true;
        policy->update(card->state, page, *facts);
        facts->used_now = false;
    }
    return facts->place == PLACE_HOST && policy->leaves_in_place != NULL &&
           policy->leaves_in_place(card->state, page, link_bytes);
}

static void gather(struct card *card, const uint32_t *pages, unsigned count) {
    for (unsigned done = 0, ticks = 0; done < count; ticks++) {
        cr_assert_lt(ticks, MOST_TICKS_A_LAUNCH);
        bool is_new = card->pages[pages[done]].place == PLACE_NONE;
        if (is_new && card->on_device < card->view.capacity) {
            put(card, pages[done], PLACE_DEVICE);
        } else if (card->pages[pages[done]].place != PLACE_DEVICE) {
            tick(card, count - done, is_new ? NO_PAGE : pages[done], true);
        }
        done += card->pages[pages[done]].place == PLACE_DEVICE;
    }
}

static void run_launch(struct card *card, const struct toy_job *job, struct toy_launch launch) {
    uint32_t first = launch.tensor * TOY_TENSOR_PAGES;
    uint32_t missing[TOY_TENSOR_PAGES];
    unsigned missing_count = 0;
    unsigned in_place = 0;
    card->view.now++;
    for (uint32_t page = first; page < first + TOY_TENSOR_PAGES; page++) {
        if (use(card, page, job->reads_once ? MIB : 4 * MIB)) {
            in_place++;
        } else if (card->pages[page].place != PLACE_DEVICE) {
            missing[missing_count++] = page;
        }
    }
    gather(card, missing, missing_count);
    unsigned ticks = launch.length * TOY_TENSOR_PAGES;
    uint32_t live = card->view.live_pages;
    card->past[card->view.now] = (struct past_launch){live, live, (float)(ticks * TICK_NS)};
    card->step->pages_in_place += in_place;
    for (unsigned i = 0; i < in_place + ticks; i++) {
        tick(card, 0, NO_PAGE, i >= in_place);
    }
    for (uint32_t page = first; page < first + TOY_TENSOR_PAGES; page++) {
        card->is_held[page] = false;
        if (launch.frees) {
            card->pages[page].next_use = (struct next_use){0};
            put(card, page, PLACE_NONE);
        }
    }
}

struct toy_run toy_run(const struct policy *policy, const struct toy_job *job) {
    struct toy_run run = {0};
    struct card card = {.policy = policy};
    card.view = (struct policy_view){.page_count = PAGES,
                                     .page_bytes = MIB,
                                     .capacity = job->capacity * TOY_TENSOR_PAGES,
                                     .queue_pages = 1,
                                     .costs = {TICK_NS, TICK_NS, TICK_NS, TICK_NS, TICK_NS, 0},
                                     .space = &card,
                                     .readiness = readiness,
                                     .predict_again = predict_again,
                                     .past_launch = past_launch};
    card.state = policy->create(&card.view);
    for (card.step = run.steps; card.step < run.steps + TOY_STEPS; card.step++) {
        card.view.period = card.step > run.steps ? job->launch_count : 0;
        for (unsigned i = 0; i < job->launch_count; i++) {
            run_launch(&card, job, job->launches[i]);
        }
    }
    policy->destroy(card.state);
    return run;
}

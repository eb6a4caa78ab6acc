#include "core/steps.h"

#include <string.h>

enum {
    SHORTEST_MATCH = 6, /* a lag is accepted only if this many launches in a row match */
    NEARBY_LAGS = 24,   /* the largest adjustment of the lag that is tried after a mismatch */
    /* A mismatch adds MISMATCH_DOUBT to `doubt`, and a match subtracts one. The lag is dropped when
     * `doubt` reaches DOUBT_LIMIT or a quarter of the lag. */
    MISMATCH_DOUBT = 4,
    DOUBT_LIMIT = 24 * MISMATCH_DOUBT,
    /* Each launch earns the credit to search this many entries of the history. The saved credit is
     * capped at SEARCHES_SAVED_UP searches of the whole history. */
    CREDIT_A_LAUNCH = 64,
    SEARCHES_SAVED_UP = 8,
    /* The most launches that steps_summarize skips at the end of a run to find a step. */
    LONGEST_ENDING = 4096,
};

/* Returns the signature of the launch that came `back` launches before the latest. */
static uint32_t signature_back(const struct steps *steps, uint64_t back) {
    return steps->signatures[ring_index(&steps->ring, steps->now - back - 1)];
}

static uint32_t remembered(const struct steps *steps) {
    return (uint32_t)saturating_sub(steps->now, steps->ring.oldest);
}

/* Returns how many launches back a search looks. The search goes beyond STEPS_HISTORY only if three
 * lags are longer than that or there is credit to spare, so that a long history does not delay
 * finding a short step. */
static uint32_t reach(const struct steps *steps) {
    uint64_t affordable = MAX(STEPS_HISTORY, steps->search_credit / SEARCHES_SAVED_UP * 2);
    return (uint32_t)MIN(remembered(steps), MAX(affordable, 3 * (uint64_t)steps->lag));
}

/* Returns whether the latest SHORTEST_MATCH launches equal those `lag` launches earlier. */
static bool matches_at(const struct steps *steps, uint32_t lag) {
    for (uint32_t back = 0; back < SHORTEST_MATCH; back++) {
        if (back + lag >= remembered(steps) ||
            signature_back(steps, back) != signature_back(steps, back + lag)) {
            return false;
        }
    }
    return true;
}

/* Chooses among the lags whose match has the length `longest`. The current lag is preferred, and
 * then the shortest.
 *
 * There is one exception. Lags that tie point into one earlier run of repeats, such as the training
 * steps before an evaluation pass, and are spaced one repeat apart. If the latest launches also
 * repeat at that spacing, the spacing is returned. The shortest lag would point at the end of the
 * earlier run, and so would wrongly predict that the current run is about to end. */
static uint32_t choose(const struct steps *steps, uint32_t longest) {
    const uint32_t *lengths = steps->scratch;
    uint32_t size = reach(steps);
    if (steps->lag != 0 && steps->lag < size && lengths[steps->lag] == longest) {
        return steps->lag;
    }
    uint32_t first = 1;
    while (lengths[first] != longest) {
        first++;
    }
    uint32_t spacing = 1;
    while (first + spacing < size && lengths[first + spacing] != longest) {
        spacing++;
    }
    bool repeats = first + spacing < size && lengths[spacing] >= SHORTEST_MATCH &&
                   lengths[spacing] + spacing >= longest;
    return repeats ? spacing : first;
}

/* Runs the Z algorithm over the history from the latest launch backward, so that scratch[lag]
 * becomes the number of latest launches that match at that lag. Returns the best lag, or 0 if no
 * match is long enough. */
static uint32_t search(struct steps *steps) {
    uint32_t *lengths = steps->scratch;
    uint32_t size = reach(steps);
    uint32_t longest = 0;
    for (uint32_t lag = 1, left = 0, right = 0; lag < size; lag++) {
        uint32_t length = lag < right ? MIN(right - lag, lengths[lag - left]) : 0;
        while (lag + length < size &&
               signature_back(steps, length) == signature_back(steps, lag + length)) {
            length++;
        }
        if (lag + length > right) {
            left = lag;
            right = lag + length;
        }
        lengths[lag] = length;
        longest = MAX(longest, length);
    }
    return longest >= SHORTEST_MATCH ? choose(steps, longest) : 0;
}

/* Looks for a nearby lag that matches, in case a few launches were inserted or left out. Adopts
 * that lag and returns true if there is one. */
static bool shift_lag(struct steps *steps) {
    for (uint32_t shift = 1; shift <= NEARBY_LAGS && shift < steps->lag / 8; shift++) {
        if (matches_at(steps, steps->lag + shift)) {
            steps->lag = steps->lag + shift;
            return true;
        }
        if (matches_at(steps, steps->lag - shift)) {
            steps->lag = steps->lag - shift;
            return true;
        }
    }
    return false;
}

/* Replaces the lag by the result of a search, and schedules the next search. A match that is
 * shorter than its lag may be a false one, for example with the model's previous layer. So the
 * search is repeated at growing intervals until the match is twice as long as the lag. */
static void search_again(struct steps *steps) {
    uint32_t cost = reach(steps);
    steps->lag = search(steps);
    steps->search_credit -= cost;
    uint64_t matched = steps->lag != 0 ? steps->scratch[steps->lag] : 0;
    steps->doubt = 0;
    steps->matched = matched;
    steps->search_at = matched >= 2 * (uint64_t)steps->lag && steps->lag != 0
                           ? UINT64_MAX
                           : steps->now + MAX(matched, SHORTEST_MATCH);
}

void steps_touch(struct steps *steps) {
    explicit_bzero(steps->signatures, STEPS_HISTORY * sizeof *steps->signatures);
    explicit_bzero(steps->scratch, STEPS_HISTORY * sizeof *steps->scratch);
}

void steps_copy(struct steps *to, const struct steps *from) {
    memcpy(to, from,
           offsetof(struct steps, signatures) + from->ring.size * sizeof *from->signatures);
}

static void remember(struct steps *steps, uint32_t signature, bool follows) {
    steps->ring.size = MAX(steps->ring.size, STEPS_HISTORY);
    if (follows && ring_is_full(&steps->ring)) {
        RING_DOUBLE(&steps->ring, steps->signatures);
    }
    steps->signatures[ring_add(&steps->ring)] = signature;
    steps->now++;
    steps->totals[signature % STEPS_COUNTERS]++;
}

void steps_add(struct steps *steps, uint32_t signature, bool follows) {
    remember(steps, signature, follows);
    steps->search_credit =
        MIN(steps->search_credit + CREDIT_A_LAUNCH, SEARCHES_SAVED_UP * steps->ring.size);
    if (!follows) {
        steps->lag = 0;
        steps->search_at = 0;
        return;
    }
    bool matches = steps->lag != 0 && signature == signature_back(steps, steps->lag);
    steps->matched = matches ? steps->matched + 1 : 0;
    if (matches) {
        steps->doubt -= steps->doubt > 0;
    } else if (steps->lag != 0 && !shift_lag(steps)) {
        steps->doubt += MISMATCH_DOUBT;
        if (steps->doubt >= MIN(DOUBT_LIMIT, steps->lag / 4)) {
            steps->lag = 0;
            steps->search_at = steps->now;
        }
    }
    if (steps->now >= steps->search_at && steps->search_credit >= reach(steps)) {
        search_again(steps);
    }
}

void steps_lengthen(struct steps *steps, uint64_t launches) {
    uint64_t lag = steps->lag != 0 ? ROUND_UP(launches, steps->lag) : 0;
    if (lag > steps->lag && lag <= steps->matched && lag < remembered(steps)) {
        steps->matched -= lag - steps->lag;
        steps->lag = (uint32_t)lag;
    }
}

/* Returns the best lag if its match is at least half as long as the lag, or 0 if no such lag is
 * found. A program may end with other work, such as logging, so the search is retried from earlier
 * launches. This changes `steps->now`, which the caller must restore. */
static uint32_t settled_lag(struct steps *steps) {
    uint64_t end = steps->now;
    for (uint64_t skipped = 0; skipped < MIN(end / 4, LONGEST_ENDING); skipped = 4 * skipped + 8) {
        steps->now = end - skipped;
        uint32_t best = search(steps);
        if (best != 0 && steps->scratch[best] >= best / 2) {
            return best;
        }
    }
    return 0;
}

/* Each signature in the last step gives an estimate of the step count: its total number of launches
 * divided by its launches in that step. Set-up and warm-up disturb only a few signatures, so the
 * Boyer-Moore majority vote over the estimates gives the right count. */
bool steps_summarize(struct steps *steps, uint64_t *count, uint32_t *launches) {
    uint64_t end = steps->now;
    uint32_t lag = settled_lag(steps);
    uint32_t *in_step = memset(steps->scratch, 0, STEPS_COUNTERS * sizeof *in_step);
    for (uint32_t back = 0; back < lag; back++) {
        in_step[signature_back(steps, back) % STEPS_COUNTERS]++;
    }
    steps->now = end;
    if (lag == 0) {
        return false;
    }
    uint32_t lead = 0;
    for (size_t kind = 0; kind < STEPS_COUNTERS; kind++) {
        if (in_step[kind] > 0) {
            uint64_t vote = steps->totals[kind] / in_step[kind];
            *count = lead == 0 ? vote : *count;
            lead += vote == *count ? 1 : (uint32_t)-1;
        }
    }
    *launches = lag;
    return true;
}

#include "core/steps.h"

#include <string.h>

enum {
    SHORTEST_MATCH = 6,
    NEARBY_LAGS = 24,
    /* A mismatch adds this much doubt and a match takes one away. */
    MISMATCH_DOUBT = 4,
    DOUBT_LIMIT = 24 * MISMATCH_DOUBT,
    /* Each launch pays for this many history entries of searching. */
    CREDIT_A_LAUNCH = 64,
    SEARCHES_SAVED_UP = 8,
    LONGEST_ENDING = 4096,
};

static uint32_t signature_back(const struct steps *steps, uint64_t back) {
    return steps->signatures[ring_index(&steps->ring, steps->now - back - 1)];
}

static uint32_t remembered(const struct steps *steps) {
    return (uint32_t)saturating_sub(steps->now, steps->ring.oldest);
}

/* How far back a search looks. It goes beyond STEPS_HISTORY only if the step is that long or there
 * is credit to spare, so that a long history does not slow the finding of a short step. */
static uint32_t reach(const struct steps *steps) {
    uint64_t affordable = MAX(STEPS_HISTORY, steps->search_credit / SEARCHES_SAVED_UP * 2);
    return (uint32_t)MIN(remembered(steps), MAX(affordable, 3 * (uint64_t)steps->lag));
}

static bool matches_at(const struct steps *steps, uint32_t lag) {
    for (uint32_t back = 0; back < SHORTEST_MATCH; back++) {
        if (back + lag >= remembered(steps) ||
            signature_back(steps, back) != signature_back(steps, back + lag)) {
            return false;
        }
    }
    return true;
}

/* Of the lags with the longest match, the present one or else the shortest. Several that tie lie
 * in one run of repeats, such as the steps before an evaluation pass. If the program has begun to
 * repeat at their spacing again, that is the lag: the shortest would foretell the run's end. */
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

/* The Z algorithm, run backward: scratch[lag] becomes the length of the match at that lag.
 * Returns the lag to follow, or 0. */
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

/* A match shorter than its lag may be a look-alike, such as the layer before. So the search is
 * repeated, ever more rarely, until the lag has held for twice its length. */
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

/* The best lag that has held for at least half its length. A program may end with other work, such
 * as logging, so `now` is moved back until there is one. */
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

/* Each kind of launch in the last step votes for its total over its number in that step.
 * Set-up and warm-up disturb only a few kinds, so the majority is right. */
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

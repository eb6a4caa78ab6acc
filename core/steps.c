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
    LONGEST_ENDING = 4096,
};

static uint32_t signature_back(const struct steps *steps, uint64_t back) {
    return steps->signatures[(steps->now - back) % STEPS_HISTORY];
}

static uint32_t remembered(const struct steps *steps) {
    return (uint32_t)MIN(steps->now, STEPS_HISTORY - 1);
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
    uint32_t size = remembered(steps);
    if (steps->lag != 0 && lengths[steps->lag] == longest) {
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
    uint32_t size = remembered(steps);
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
    steps->search_credit -= remembered(steps);
    steps->lag = search(steps);
    uint64_t matched = steps->lag != 0 ? steps->scratch[steps->lag] : 0;
    steps->doubt = 0;
    steps->search_at = matched >= 2 * (uint64_t)steps->lag && steps->lag != 0
                           ? UINT64_MAX
                           : steps->now + MAX(matched, SHORTEST_MATCH);
}

void steps_add(struct steps *steps, uint32_t signature, bool follows) {
    steps->signatures[++steps->now % STEPS_HISTORY] = signature;
    steps->totals[signature % STEPS_COUNTERS]++;
    steps->search_credit = MIN(steps->search_credit + CREDIT_A_LAUNCH, UINT64_C(8) * STEPS_HISTORY);
    if (!follows) {
        steps->lag = 0;
        steps->search_at = 0;
        return;
    }
    if (steps->lag != 0 && signature == signature_back(steps, steps->lag)) {
        steps->doubt -= steps->doubt > 0;
    } else if (steps->lag != 0 && !shift_lag(steps)) {
        steps->doubt += MISMATCH_DOUBT;
        if (steps->doubt >= MIN(DOUBT_LIMIT, steps->lag / 4)) {
            steps->lag = 0;
            steps->search_at = steps->now;
        }
    }
    if (steps->now >= steps->search_at && steps->search_credit >= remembered(steps)) {
        search_again(steps);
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

/* Finds the *step*, which is the series of launches that the program repeats. The pager uses the
 * step to predict which memory is needed next, and the report uses it to count steps.
 *
 * The caller reduces each launch to a *signature*, a number that is equal for launches of the same
 * kind. This module does not look for the boundaries of steps. It keeps only a *lag*: how many
 * launches ago the program last did what it is doing now. The lag is kept while each new signature
 * equals the signature one lag earlier, and is adjusted slightly when a few launches are inserted
 * or missing. After too many mismatches, a search finds the lag at which the longest run of recent
 * launches matches. Warm-up, gradient accumulation and evaluation therefore need no special
 * cases. */
#ifndef MEMSHIM_CORE_STEPS_H
#define MEMSHIM_CORE_STEPS_H

#include "core/ring.h"

/* The history holds STEPS_HISTORY launches at first, and can grow to STEPS_LONGEST_HISTORY while
 * the lag is being tracked. STEPS_COUNTERS is the number of hash buckets in `totals`. */
enum { STEPS_HISTORY = 1 << 17, STEPS_LONGEST_HISTORY = 1 << 20, STEPS_COUNTERS = 4096 };

/* The struct must be zero-initialized. */
struct steps {
    uint64_t now;     /* the launches so far, which is also the number of the latest launch */
    uint32_t lag;     /* in launches; 0 while no repetition is known */
    uint32_t doubt;   /* rises with mismatches and falls with matches; too much drops the lag */
    uint64_t matched; /* how many of the latest launches in a row match those one lag earlier */

    uint64_t search_at;     /* the earliest launch at which to search for a lag again */
    uint64_t search_credit; /* a token bucket that limits searching, in history entries */

    uint64_t totals[STEPS_COUNTERS]; /* all launches so far, counted by signature bucket */
    struct ring ring;                /* indexes `signatures` */
    uint32_t signatures[STEPS_LONGEST_HISTORY];
    uint32_t scratch[STEPS_LONGEST_HISTORY]; /* after a search, the match length at each lag */
};

/* Faults in the memory for the first STEPS_HISTORY launches, so that the process's resident size
 * does not grow as they run. Call it only before the first steps_add. */
void steps_touch(struct steps *steps);

/* Makes `to` a copy of `from`, without touching the parts of the arrays that are not in use. */
void steps_copy(struct steps *to, const struct steps *from);

/* Appends a launch, and updates the lag if `follows` is true. If `follows` is false, the launch is
 * only stored and the lag becomes 0. The lag is then searched for again once `follows` is true. */
void steps_add(struct steps *steps, uint32_t signature, bool follows);

/* Raises the lag to its smallest multiple that is at least `launches`, provided that the signatures
 * have been repeating for that long. This is for a loop that runs one kernel over many buffers,
 * whose signatures repeat long before its data does. */
void steps_lengthen(struct steps *steps, uint64_t launches);

/* Estimates how many steps have run (`count`) and how many launches a step has (`launches`).
 * Returns false, and sets neither, if no repeating step is found. */
bool steps_summarize(struct steps *steps, uint64_t *count, uint32_t *launches);

#endif

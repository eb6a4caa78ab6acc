/* Finds the training step in the stream of launches.
 *
 * Rather than cut the stream into steps, it keeps a lag: how long ago the program last did
 * what it is doing now. The lag stands while launches go on matching, shifts a little over
 * an inserted or missing launch, and is otherwise searched for again among those with the
 * longest matching past. So warm-up, accumulation and evaluation need no cases of their own. */
#ifndef MEMSHIM_CORE_STEPS_H
#define MEMSHIM_CORE_STEPS_H

#include "core/ring.h"

/* It remembers STEPS_HISTORY launches at first, and up to STEPS_LONGEST_HISTORY while it follows.
 */
enum { STEPS_HISTORY = 1 << 17, STEPS_LONGEST_HISTORY = 1 << 20, STEPS_COUNTERS = 4096 };

/* Start with zeros. */
struct steps {
    uint64_t now; /* launches so far; the latest has this number */
    uint32_t lag; /* 0 while nothing repeats */
    uint32_t doubt;
    uint64_t matched; /* how many of the latest launches are the same as those one lag before */

    uint64_t search_at;
    uint64_t search_credit;

    uint64_t totals[STEPS_COUNTERS]; /* launches by signature */
    struct ring ring;
    uint32_t signatures[STEPS_LONGEST_HISTORY];
    uint32_t scratch[STEPS_LONGEST_HISTORY];
};

/* Touches the memory for the first STEPS_HISTORY launches, so that the process does not grow as
 * they run. No launch may have been added. */
void steps_touch(struct steps *steps);

/* Unless it `follows`, it only remembers, and the lag is found again when next it does. */
void steps_add(struct steps *steps, uint32_t signature, bool follows);

/* A loop may run one kernel over many buffers, and then its launches repeat long before its data
 * does. This makes the lag the multiple of itself that spans so many launches, if they have been
 * repeating for that long. */
void steps_lengthen(struct steps *steps, uint64_t launches);

/* How many steps have run and how long one is. False if no step has repeated. */
bool steps_summarize(struct steps *steps, uint64_t *count, uint32_t *launches);

#endif

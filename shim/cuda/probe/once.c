/* The shim's entry to the probe (probe.h): probes each device on first use, and keeps the verdict
 * for the life of the process. */
#include "shim/cuda/probe/probe.h"
#include "shim/process/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* A trial's timeout is TRIAL_DEADLINES times MEMSHIM_DEADLINE_MS, and at least
 * SHORTEST_TRIAL_MS. */
enum { TRIAL_DEADLINES = 10, SHORTEST_TRIAL_MS = 5000 };

static char visible_devices[4096];
static bool has_started;

void probe_note_start(void) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (list != NULL) {
        snprintf(visible_devices, sizeof visible_devices, "CUDA_VISIBLE_DEVICES=%s", list);
    }
    __atomic_store_n(&has_started, true, __ATOMIC_RELEASE);
}

/* If several threads call this function at once, each runs the probe, and the first verdict is
 * kept. There is no lock here, because the lock would be held across driver calls, and therefore
 * across a profiler's callbacks. */
const struct probe_verdict *probe_device(int device) {
    static const struct probe_verdict unprobed = {.failure = "the probe could not be started"};
    static struct probe_verdict *verdicts[MAX_DEVICES];
    struct probe_verdict *known = __atomic_load_n(&verdicts[device], __ATOMIC_ACQUIRE);
    struct probe_verdict *found = known == NULL && __atomic_load_n(&has_started, __ATOMIC_ACQUIRE)
                                      ? malloc(sizeof *found)
                                      : NULL;
    if (found == NULL) {
        return known != NULL ? known : &unprobed;
    }
    int saved_errno = errno;
    probe_run(
        (struct probe_request){
            .device = device,
            .visible_devices = visible_devices[0] != '\0' ? visible_devices : NULL,
            .trial_ms = MAX(TRIAL_DEADLINES * process.options.deadline_ms, SHORTEST_TRIAL_MS)},
        found);
    errno = saved_errno;
    if (__atomic_compare_exchange_n(&verdicts[device], &known, found, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
        return found;
    }
    free(found);
    return known;
}

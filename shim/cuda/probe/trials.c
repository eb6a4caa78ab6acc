#include "shim/cuda/probe/trials.h"

/* The bits of a device trial's offset from TRIAL_DEVICE, which say which optional flags it
 * omits. */
enum { WITHOUT_RDMA = 1, WITHOUT_FDS = 2 };

int trials_first_passed(const struct trials *trials, int first, int count) {
    for (int trial = first; trial < first + count; trial++) {
        if (trials->outcomes[trial] == PASSED) {
            return trial;
        }
    }
    return TRIALS;
}

static bool any_passed(const struct trials *trials, int first, int count) {
    return trials_first_passed(trials, first, count) != TRIALS;
}

static bool is_due(const struct trials *trials, int trial) {
    bool has_device = any_passed(trials, TRIAL_DEVICE, DEVICE_TRIES);
    if (trial < TRIAL_KERNEL) {
        int dropped = trial - TRIAL_DEVICE;
        return !has_device && (trials->exports_rdma || !(dropped & WITHOUT_RDMA)) &&
               (trials->exports_fds || !(dropped & WITHOUT_FDS));
    }
    if (trial == TRIAL_KERNEL) {
        return has_device;
    }
    if (trial >= TRIAL_TMA) {
        return (trial != TRIAL_TMA || trials->has_tma) &&
               any_passed(trials, TRIAL_HOST, TRIAL_TMA - TRIAL_HOST);
    }
    return trials->outcomes[TRIAL_KERNEL] == PASSED &&
           (uint32_t)(trial - TRIAL_HOST) / HOST_TRIES < trials->host_count &&
           ((trial - TRIAL_HOST) % HOST_TRIES == 0 || trials->outcomes[trial - 1] == FAILED);
}

int trials_next(const struct trials *trials) {
    int trial = TRIAL_DEVICE;
    while (trial < TRIALS && (trials->outcomes[trial] != UNTRIED || !is_due(trials, trial))) {
        trial++;
    }
    return trial;
}

/* Device frames are made shareable, by RDMA and by file descriptor, if the driver allows. The
 * program may later share any allocation. */
struct frame_place trials_place(const struct trials *trials, int trial, int device) {
    struct frame_place place = {.properties.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    if (trial >= TRIAL_HOST) {
        place.properties.location = trials->hosts[(trial - TRIAL_HOST) / HOST_TRIES];
        place.grants_cpu = (trial - TRIAL_HOST) % HOST_TRIES == 0;
        return place;
    }
    int dropped = trial - TRIAL_DEVICE;
    place.properties.location = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    place.properties.allocFlags.gpuDirectRDMACapable =
        trials->exports_rdma && !(dropped & WITHOUT_RDMA);
    place.properties.requestedHandleTypes = trials->exports_fds && !(dropped & WITHOUT_FDS)
                                                ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                                : CU_MEM_HANDLE_TYPE_NONE;
    return place;
}

struct frame_kind trials_frames(const struct trials *trials, int device) {
    struct frame_kind kind = {0};
    int trial = trials_first_passed(trials, TRIAL_DEVICE, DEVICE_TRIES);
    kind.device = trials_place(trials, trial != TRIALS ? trial : TRIAL_DEVICE, device);
    for (int host = 0; host < (int)trials->host_count; host++) {
        trial = trials_first_passed(trials, TRIAL_HOST + host * HOST_TRIES, HOST_TRIES);
        if (trial != TRIALS) {
            kind.hosts[kind.host_count++] = trials_place(trials, trial, device);
        }
    }
    return kind;
}

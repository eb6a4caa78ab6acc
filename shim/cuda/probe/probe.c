#include "shim/cuda/probe/probe.h"
#include "shim/cuda/probe/kept.h"
#include "shim/process/host.h"

#include <stdio.h>
#include <string.h>

/* The first driver version that creates frames with CU_MEM_LOCATION_TYPE_HOST. */
enum { PLAIN_HOST_SINCE = 13000 };

static int attribute_of(CUdevice_attribute attribute, int device) {
    int value = 0;
    return REAL(cuDeviceGetAttribute)(&value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

/* Lists the host locations to try, in order of preference. First is the card's nearest NUMA node,
 * or node 0 if the driver reports -1. Next is the driver's own choice, and then come the other
 * nodes. */
static void list_hosts(struct trials *trials, int device, int driver_version) {
    int nearest = attribute_of(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, device);
    nearest = MAX(nearest, 0);
    trials->hosts[trials->host_count++] =
        (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = nearest};
    if (driver_version >= PLAIN_HOST_SINCE) {
        trials->hosts[trials->host_count++] = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST};
    }
    int nodes[HOST_MOST_NODES];
    for (size_t i = 0, count = host_nodes(nodes);
         i < count && trials->host_count < MOST_HOST_PLACES; i++) {
        if (nodes[i] != nearest) {
            trials->hosts[trials->host_count++] =
                (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = nodes[i]};
        }
    }
}

/* Starts children until no trial is left. The loop also stops if a child made no progress, since
 * the next child would do no better and the loop would never end. */
static void run_trials(const struct child_setup *setup, struct trials *trials) {
    for (int due = trials_next(trials), last = -1; due != TRIALS && due != last;
         due = trials_next(trials)) {
        last = due;
        child_run(setup, trials);
    }
}

static const char *cause_of(const struct trials *trials, int trial) {
    CUresult error = trials->errors[trial];
    return trials->outcomes[trial] == CRASHED ? "it crashed"
           : error == CUDA_SUCCESS            ? "it did not start, or did not end in time"
           : error == CUDA_ERROR_UNKNOWN      ? "it read wrong bytes, or had an unknown error"
                                              : driver_error_name(error);
}

/* Sets the verdict's `failure` and `is_unsure` if the trials show that the device cannot be
 * managed. */
static void judge(const struct trials *trials, bool is_cached, struct probe_verdict *verdict) {
    const char *problem = NULL;
    const char *fix = "";
    int trial = TRIAL_START;
    if (trials_next(trials) != TRIALS) {
        problem = "the probe could not use the GPU from a child process";
    } else if (trials->outcomes[TRIAL_KERNEL] == UNTRIED) {
        problem = "the driver cannot map device memory";
        trial = TRIAL_DEVICE;
    } else if (trials->outcomes[TRIAL_KERNEL] != PASSED) {
        problem = "the driver cannot run memshim's copy kernel";
        fix = "; the kernel needs the driver's PTX compiler";
        trial = TRIAL_KERNEL;
    } else if (verdict->frames.host_count == 0) {
        problem = "the driver cannot back device addresses with host memory";
        fix = "; in Docker, try --cap-add SYS_NICE";
        trial = TRIAL_HOST;
    } else if (trials->has_tma && trials->outcomes[TRIAL_TMA] != PASSED) {
        problem = "this card's TMA could not be shown to read and write host-backed pages";
        trial = TRIAL_TMA;
    }
    if (problem != NULL) {
        verdict->is_unsure = trials->outcomes[trial] == CUT_SHORT;
        snprintf(verdict->failure, sizeof verdict->failure, "%s (%s%s%s)", problem,
                 cause_of(trials, trial), fix,
                 is_cached ? "; this result is kept until `memshim doctor` is run" : "");
    }
}

void probe_run(struct probe_request request, struct probe_verdict *verdict) {
    int device = request.device;
    int version = 0;
    struct trials trials;
    memset(&trials, 0, sizeof trials);
    memset(trials.outcomes, UNTRIED, TRIALS);
    trials.exports_fds =
        attribute_of(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, device);
    trials.exports_rdma =
        attribute_of(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device);
    trials.has_tma = attribute_of(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, device);
    REAL(cuDriverGetVersion)(&version);
    list_hosts(&trials, device, version);

    struct child_setup setup = {.visible_devices = request.visible_devices,
                                .trial_ms = request.trial_ms};
    child_find_files(&setup);
    if (request.library != NULL) {
        snprintf(setup.library, sizeof setup.library, "%s", request.library);
    }
    bool is_cached = false;
    trials.errors[TRIAL_START] = REAL(cuDeviceGetUuid_v2)(&trials.card, device);
    if (trials.errors[TRIAL_START] == CUDA_SUCCESS) {
        char path[PATH_MAX];
        kept_path(&trials, setup.driver, version, path);
        is_cached = !request.is_afresh && kept_read(path, &trials);
        if (!is_cached) {
            run_trials(&setup, &trials);
            is_cached = kept_write(path, &trials);
        }
    }
    *verdict =
        (struct probe_verdict){.frames = trials_frames(&trials, device),
                               .remap_bytes = trials.remap_kib * KIB,
                               .in_place_ns_per_byte = (double)trials.in_place_ns_per_mib / MIB,
                               .can_digest = trials.outcomes[TRIAL_DIGEST] == PASSED,
                               .remaps_overlap = trials.outcomes[TRIAL_OVERLAP] == PASSED};
    judge(&trials, is_cached, verdict);
}

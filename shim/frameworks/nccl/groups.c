#include "shim/frameworks/nccl/groups.h"
#include "shim/cuda/device/devices.h"
#include "shim/frameworks/nccl/api.h"

#include <utlist.h>

struct group {
    struct group *next;
    uint64_t number; /* 0 until NCCL returns ncclInProgress for the group */
    /* is_incomplete: the ranges of some call are not known. is_lone: the group is a single call
     * outside ncclGroupStart and ncclGroupEnd. */
    bool is_incomplete, is_lone;
    size_t count, capacity;
    struct nccl_call *calls;
};

unsigned groups_count;

/* The groups whose kernels may be launched now. */
static struct group *launching;
static uint64_t latest_number;
static uint32_t nccl_devices;  /* one bit for each device that has a communicator */
static bool has_unknown_calls; /* see groups_note_symbol */
/* A call could not be recorded for lack of memory, so any group may be missing some buffers. */
static bool has_lost_calls;

/* The group that this thread is building, and the thread's nesting depth inside ncclGroupStart and
 * inside memshim's hooks. */
static _Thread_local struct {
    struct group *group;
    unsigned depth, hooks;
} own __attribute__((tls_model("initial-exec")));

void groups_note_device(int device) {
    if (device >= 0) {
        __atomic_or_fetch(&nccl_devices, 1U << device % 32, __ATOMIC_RELAXED);
    }
}

/* Any NCCL function that is not hooked counts as unknown, unless its name has one of the prefixes
 * in `harmless`. Functions with those prefixes only manage or describe communicators, memory and
 * settings. */
void groups_note_symbol(const char *name) {
#define BOTH_NAMES(name) "nccl" #name, "nccl" #name "Config",
    static const char *const hooked[] = {
        NCCL_COLLECTIVES(BOTH_NAMES, BOTH_NAMES, BOTH_NAMES, BOTH_NAMES) "ncclBcast",
        "ncclSend",
        "ncclRecv",
        "ncclPutSignal",
        "ncclSignal",
        "ncclWaitSignal",
        "ncclGroupStart",
        "ncclGroupEnd",
        "ncclGroupSimulateEnd",
        "ncclRedOpCreatePreMulSum",
        "ncclRedOpDestroy"};
    static const char *const harmless[] = {
        "ncclComm",         "ncclDevComm",        "ncclMem",          "ncclWinGet",
        "ncclParam",        "ncclTeam",           "ncclGin",          "ncclLsa",
        "ncclLLA2A",        "ncclGetVersion",     "ncclGetUniqueId",  "ncclGetErrorString",
        "ncclGetLastError", "ncclGetCft",         "ncclGetLsa",       "ncclGetMultimem",
        "ncclGetPeer",      "ncclResetDebugInit", "ncclSetEncryption"};
    bool is_known = false;
    for (size_t i = 0; i < COUNT(hooked); i++) {
        is_known |= strcmp(name, hooked[i]) == 0;
    }
    for (size_t i = 0; i < COUNT(harmless); i++) {
        is_known |= strncmp(name, harmless[i], strlen(harmless[i])) == 0;
    }
    if (!is_known) {
        __atomic_store_n(&has_unknown_calls, true, __ATOMIC_RELAXED);
    }
}

static void add_call(struct group *group, const struct nccl_call *call) {
    if (group->count == group->capacity) {
        size_t capacity = 2 * group->capacity + 1;
        struct nccl_call *calls = realloc(group->calls, capacity * sizeof *calls);
        if (calls == NULL) {
            has_lost_calls = true;
            return;
        }
        group->calls = calls;
        group->capacity = capacity;
    }
    group->calls[group->count++] = *call;
    group->is_incomplete |= !call->is_understood;
}

static void destroy(struct group *group) {
    LL_DELETE(launching, group);
    groups_count--;
    free(group->calls);
    free(group);
}

void groups_start(void) {
    own.depth++;
}

/* Each call is recorded before the real call, because a communicator of one rank launches its
 * kernel at once, even inside a group. */
void groups_enter(const struct nccl_call *call) {
    own.depth -= call == NULL && own.depth > 0;
    own.hooks++;
    if (!process_manages()) {
        return;
    }
    process_lock();
    if (own.group == NULL && call != NULL) {
        own.group = calloc(1, sizeof *own.group);
        has_lost_calls |= own.group == NULL;
        groups_count += own.group != NULL;
    }
    struct group *group = own.group;
    if (group != NULL && call != NULL) {
        add_call(group, call);
    }
    if (group != NULL && own.depth == 0 && own.hooks == 1) {
        group->is_lone = call != NULL;
        LL_PREPEND(launching, group);
    }
    process_unlock();
}

void groups_leave(int result) {
    if (--own.hooks > 0 || own.depth > 0 || own.group == NULL || !process_manages()) {
        return;
    }
    process_lock();
    if (result == ncclInProgress) {
        own.group->number = __atomic_add_fetch(&latest_number, 1, __ATOMIC_ACQ_REL);
    } else {
        destroy(own.group);
    }
    own.group = NULL;
    process_unlock();
}

uint64_t groups_latest(void) {
    return __atomic_load_n(&latest_number, __ATOMIC_ACQUIRE);
}

void groups_end(const void *comm, uint64_t latest) {
    if (latest == 0 || !process_manages()) {
        return;
    }
    process_lock();
    struct group *group = NULL;
    struct group *next = NULL;
    LL_FOREACH_SAFE (launching, group, next) {
        bool uses_comm = false;
        for (size_t i = 0; i < group->count; i++) {
            uses_comm |= group->calls[i].comm == comm;
        }
        if (uses_comm && group->number != 0 && group->number <= latest) {
            destroy(group);
        }
    }
    process_unlock();
}

/* Iterates over the groups that a launch may belong to. Inside a hook that is the thread's own
 * group, and elsewhere it is any group that uses the launch's stream. Returns the next such group
 * after `group`, or the first one if `group` is NULL. */
static const struct group *next_of(const struct group *group, const struct stream *stream) {
    if (own.hooks > 0) {
        return group == NULL ? own.group : NULL;
    }
    for (group = group != NULL ? group->next : launching; group != NULL; group = group->next) {
        for (size_t i = 0; i < group->count; i++) {
            if (group->calls[i].stream == stream->handle) {
                return group;
            }
        }
    }
    return NULL;
}

/* Returns why the group's kernels are unbounded, or NULL if they are bounded. Like a verdict's
 * reason, the text is the rest of a sentence whose subject is the kernel. */
static const char *reason_to_be_unbounded(const struct group *group, int device) {
    uint32_t used_devices = __atomic_load_n(&nccl_devices, __ATOMIC_RELAXED);
    if ((used_devices & (used_devices - 1)) != 0) {
        return "runs in a process that drives several GPUs through NCCL; start one process for "
               "each GPU";
    }
    if (!devices[device].remaps_overlap) {
        return "may wait for other ranks, and this driver's remaps wait for running kernels, so a "
               "move could deadlock";
    }
    if (group->is_incomplete || has_lost_calls) {
        return "belongs to an NCCL call whose buffers memshim does not know";
    }
    if (__atomic_load_n(&has_unknown_calls, __ATOMIC_RELAXED) &&
        !(group->is_lone && own.hooks > 0)) {
        return "may use unseen buffers, since the program links to a function of NCCL's that "
               "memshim does not know";
    }
    return NULL;
}

static bool is_nccl_kernel(const char *name) {
    return strstr(name, "ncclDevKernel") || strstr(name, "ncclKernel") ||
           strstr(name, "ncclSymkDevKernel");
}

void groups_describe_launch(struct work *work) {
    ASSERT_LOCKED();
    const struct stream *stream = work->target.stream;
    work->prolongs_grace = true;
    bool may_belong_to_nccl = own.hooks > 0 || (launching != NULL && is_nccl_kernel(work->name));
    const struct group *first = may_belong_to_nccl && stream != NULL ? next_of(NULL, stream) : NULL;
    if (first == NULL) {
        return;
    }
    work->reason = NULL;
    for (const struct group *group = first; group != NULL; group = next_of(group, stream)) {
        work->reason = work->reason ?: reason_to_be_unbounded(group, work->target.device);
    }
    /* NCCL may run the same call with a different kernel in each step, so the signature comes from
     * the call's name and not from the kernel's. */
    work->signature =
        first->count > 0 ? submission_signature(first->calls[0].name) : work->signature;
    work->bounded = process.options.overlap == OVERLAP_VETTED && work->reason == NULL;
    work->is_collective = true;
}

void groups_add_footprint(const struct stream *stream, struct footprint *footprint) {
    ASSERT_LOCKED();
    size_t slot = 0;
    for (const struct group *group = NULL; (group = next_of(group, stream)) != NULL;) {
        for (size_t i = 0; i < group->count; i++) {
            for (size_t j = 0; j < COUNT(group->calls[i].ranges); j++, slot++) {
                struct nccl_range range = group->calls[i].ranges[j];
                if (range.size_bytes > 0) {
                    footprint_add(footprint,
                                  (struct touch){(uint64_t)range.start, range.size_bytes,
                                                 .slot = (uint16_t)(slot % SLOT_OF_OPERANDS),
                                                 .use = USES});
                }
            }
        }
    }
}

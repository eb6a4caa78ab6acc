#include "shim/frameworks/cudnn/workspace.h"

#include "core/text.h"
#include "shim/cuda/context/contexts.h"
#include "shim/cuda/context/limits.h"
#include "shim/frameworks/cudnn/cudnn.h"
#include "shim/frameworks/torch/cache.h"

/* The heuristics return a few dozen engines. A list longer than this limit is not reordered. */
enum { MOST_ENGINES = 256 };

static _Thread_local uint64_t wanted_bytes __attribute__((tls_model("initial-exec")));

void cudnn_workspace_offered(int64_t size_bytes) {
    wanted_bytes = MAX(wanted_bytes, (uint64_t)MAX(size_bytes, 0));
}

void cudnn_workspace_chosen(void) {
    wanted_bytes = 0;
}

uint64_t cudnn_workspace_take_wanted_bytes(void) {
    uint64_t bytes = wanted_bytes > 0 && torch_cache_is_on_stack() ? wanted_bytes : 0;
    wanted_bytes = 0;
    return bytes;
}

static int get_engines(void *heuristics, int64_t most, int64_t *count, void **configs) {
    return CALL_REAL(cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                     CUDNN_TYPE_BACKEND_DESCRIPTOR, most, count, configs);
}

static uint64_t room_for_workspace(void) {
    process_lock();
    const struct context *context = contexts_current_unlocking();
    uint64_t bytes = context != NULL ? limits_room_beside_tensors(context->device) : UINT64_MAX;
    process_unlock();
    return bytes;
}

/* Returns whether the engine's workspace is known to be larger than `room_bytes`. Before version
 * 9.2, cuDNN does not know a workspace's size until a plan is built, so the result is then
 * false. */
static bool exceeds(void *config, uint64_t room_bytes) {
    int64_t size_bytes = 0;
    return CALL_REAL(cudnnBackendGetAttribute, config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE,
                     CUDNN_TYPE_INT64, 1, &(int64_t){0}, &size_bytes) == CUDNN_STATUS_SUCCESS &&
           size_bytes > 0 && (uint64_t)size_bytes > room_bytes;
}

static void destroy_configs(void **configs, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        CALL_REAL(cudnnBackendDestroyDescriptor, configs[i]);
    }
}

/* Creates `count` engine descriptors. On failure, destroys those already created and returns
 * false. */
static bool create_configs(void **configs, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (CALL_REAL(cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                      &configs[i]) != CUDNN_STATUS_SUCCESS) {
            destroy_configs(configs, i);
            return false;
        }
    }
    return true;
}

/* Which of the heuristics' engines have a workspace that fits on the device. */
struct survey {
    int64_t count;   /* 0 if the results could not be read */
    int64_t fitting; /* how many entries of `fits` are true */
    bool fits[MOST_ENGINES];
};

/* Surveys the first `most` results. They are read into temporary descriptors, so that the caller's
 * descriptors are filled only once. */
static struct survey survey_engines(void *heuristics, int64_t most, uint64_t room_bytes) {
    struct survey survey = {0};
    void *configs[MOST_ENGINES];
    if (most > MOST_ENGINES || !create_configs(configs, most)) {
        return survey;
    }
    int64_t count = 0;
    if (get_engines(heuristics, most, &count, configs) == CUDNN_STATUS_SUCCESS) {
        survey.count = MIN(count, most);
    }
    for (int64_t i = 0; i < survey.count; i++) {
        survey.fits[i] = !exceeds(configs[i], room_bytes);
        survey.fitting += survey.fits[i];
    }
    destroy_configs(configs, most);
    return survey;
}

/* Reading all of the results is slow, so that is done only if an engine that the caller asked for
 * has a workspace that does not fit. */
static struct survey survey_if_needed(void *heuristics, int64_t most, uint64_t room_bytes) {
    struct survey survey = survey_engines(heuristics, most, room_bytes);
    int64_t total = 0;
    bool needs_rest = survey.fitting < survey.count &&
                      get_engines(heuristics, 0, &total, NULL) == CUDNN_STATUS_SUCCESS &&
                      total > most;
    return needs_rest ? survey_engines(heuristics, total, room_bytes) : survey;
}

/* cuDNN fills in the descriptors that it is given, and callers keep their own copy of the array, so
 * permuting the array afterwards would have no effect. The descriptors are instead passed to cuDNN
 * in a permuted order. Spare descriptors receive the results that the caller has no room for, since
 * PyTorch may ask for only the first result. */
int cudnn_workspace_get_engines(void *heuristics, int64_t most, int64_t *count, void **configs) {
    uint64_t room_bytes = room_for_workspace();
    struct survey survey = room_bytes != UINT64_MAX ? survey_if_needed(heuristics, most, room_bytes)
                                                    : (struct survey){0};
    int64_t spare_count = MAX(survey.count - most, 0);
    void *spares[MOST_ENGINES];
    if (survey.fitting == survey.count || !create_configs(spares, spare_count)) {
        return get_engines(heuristics, most, count, configs);
    }
    void *ordered[MOST_ENGINES];
    for (int64_t i = 0, early = 0, late = survey.fitting; i < survey.count; i++) {
        int64_t place = survey.fits[i] ? early++ : late++;
        ordered[i] = place < most ? configs[place] : spares[place - most];
    }
    DEBUG("%d of cuDNN's %d engines are tried last, since only %s is free for a workspace",
          (int)(survey.count - survey.fitting), (int)survey.count, text_size(room_bytes).text);
    int64_t filled = 0;
    int status = get_engines(heuristics, survey.count, &filled, ordered);
    destroy_configs(spares, spare_count);
    if (status == CUDNN_STATUS_SUCCESS && count != NULL) {
        *count = MIN(filled, most);
    }
    return status;
}

#include "shim/frameworks/torch/flush.h"
#include "shim/cuda/context/contexts.h"

#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#define INTERPRETER_FUNCTIONS(X)                            \
    X(int, Py_IsInitialized, (void))                        \
    X(int, PyGILState_Check, (void))                        \
    X(int, PyGILState_Ensure, (void))                       \
    X(void, PyGILState_Release, (int state))                \
    X(void *, PyImport_GetModuleDict, (void))               \
    X(void *, PyModule_GetDict, (void *module))             \
    X(void *, PyDict_GetItemString, (void *, const char *)) \
    X(void *, PyCFunction_GetFunction, (void *function))    \
    X(void *, PyObject_CallNoArgs, (void *function))        \
    X(void, Py_DecRef, (void *object))                      \
    X(void, PyErr_Clear, (void))

#define DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
struct interpreter {
    INTERPRETER_FUNCTIONS(DECLARE_FUNCTION)
};

/* The caller and the flushing thread share a request. Whichever releases the request last frees
 * it. */
struct request {
    struct interpreter python;
    CUcontext context;
    sem_t done;
    bool is_abandoned, has_emptied; /* is_abandoned: the caller's wait has timed out */
    unsigned owners;
};

static bool is_under_way;
static _Thread_local bool is_flushing_thread __attribute__((tls_model("initial-exec")));

enum free_cause torch_flush_free_cause(void) {
    return is_flushing_thread ? FREE_BY_CACHE_DROP : FREE_BY_PROGRAM;
}

static bool find_interpreter(struct interpreter *python) {
    bool has_all = true;
#define FIND(result, name, parameters) \
    has_all = has_all && (python->name = dlsym_real()(RTLD_DEFAULT, #name)) != NULL;
    INTERPRETER_FUNCTIONS(FIND)
    dlerror();
    return has_all && python->Py_IsInitialized() != 0;
}

bool torch_flush_would_wait_for_caller(void) {
    struct interpreter python;
    return find_interpreter(&python) && python.PyGILState_Check() != 0;
}

/* Calls torch._C._cuda_emptyCache, unless the program has replaced it with a Python function. */
static bool call_empty_cache(const struct interpreter *python) {
    void *module = python->PyDict_GetItemString(python->PyImport_GetModuleDict(), "torch._C");
    void *names = module != NULL ? python->PyModule_GetDict(module) : NULL;
    void *function = names != NULL ? python->PyDict_GetItemString(names, "_cuda_emptyCache") : NULL;
    void *result = function != NULL && python->PyCFunction_GetFunction(function) != NULL
                       ? python->PyObject_CallNoArgs(function)
                       : NULL;
    python->PyErr_Clear();
    python->Py_DecRef(result);
    return result != NULL;
}

static void release_request(struct request *request) {
    if (__atomic_sub_fetch(&request->owners, 1, __ATOMIC_ACQ_REL) == 0) {
        sem_destroy(&request->done);
        free(request);
    }
}

/* The body of the flushing thread. The thread makes the caller's context current, because without a
 * current context the CUDA runtime would create one on the first GPU. */
static void *flush(void *argument) {
    struct request *request = argument;
    is_flushing_thread = true;
    enum entry entry = contexts_enter(request->context);
    if (entry != ENTRY_FAILED) {
        int state = request->python.PyGILState_Ensure();
        request->has_emptied = !__atomic_load_n(&request->is_abandoned, __ATOMIC_ACQUIRE) &&
                               call_empty_cache(&request->python);
        request->python.PyGILState_Release(state);
    }
    contexts_leave(entry);
    __atomic_store_n(&is_under_way, false, __ATOMIC_RELEASE);
    sem_post(&request->done);
    release_request(request);
    return NULL;
}

static bool wait_for(struct request *request) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 1 + process.options.deadline_ms / 1000;
    while (sem_timedwait(&request->done, &deadline) != 0) {
        if (errno != EINTR) {
            __atomic_store_n(&request->is_abandoned, true, __ATOMIC_RELEASE);
            return false;
        }
    }
    return request->has_emptied;
}

bool torch_flush(void) {
    struct request *request = calloc(1, sizeof *request);
    if (request == NULL || !find_interpreter(&request->python) ||
        REAL(cuCtxGetCurrent)(&request->context) != CUDA_SUCCESS || request->context == NULL ||
        __atomic_exchange_n(&is_under_way, true, __ATOMIC_ACQ_REL)) {
        free(request);
        return false;
    }
    int saved_errno = errno;
    pthread_t running;
    sem_init(&request->done, 0, 0);
    request->owners = 2;
    bool has_started = threads_start(&running, flush, request);
    if (has_started) {
        pthread_detach(running);
    } else {
        request->owners = 1;
        __atomic_store_n(&is_under_way, false, __ATOMIC_RELEASE);
    }
    bool has_emptied = has_started && wait_for(request);
    release_request(request);
    errno = saved_errno;
    return has_emptied;
}

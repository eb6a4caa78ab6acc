/* NCCL groups. Calls are collected until the outermost ncclGroupEnd, which launches one exchange
 * kernel for each communicator in the group. A call outside any group forms a group of its own. */
#include "nccl.h"
#include "simgpu_gemm.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A non-blocking group is launched this long after the call has returned, to expose a caller that
 * does not wait for the launch. */
enum { LAUNCH_DELAY_US = 300 };

struct group {
    size_t count;
    struct task *tasks;
};

static _Thread_local struct group open_group;
static _Thread_local unsigned depth;
static CUkernel kernel;

static void load_kernel(void) {
    CUlibrary library = NULL;
    DRIVER(cuLibraryLoadData)(&library, SIMGPU_GEMM_IMAGE, NULL, NULL, 0, NULL, NULL, 0);
    DRIVER(cuLibraryGetKernel)(&kernel, library, SIMGPU_EXCHANGE_KERNEL);
}

static CUresult follow(CUstream later, CUstream earlier) {
    CUevent event = NULL;
    CUresult result = DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS) {
        result =
            DRIVER(cuEventRecord)(event, earlier) ?: DRIVER(cuStreamWaitEvent)(later, event, 0);
        DRIVER(cuEventDestroy_v2)(event);
    }
    return result;
}

/* The kernel runs on the stream of `last`, but must be ordered with every stream that its
 * communicator uses in the group. Before the launch, that stream waits for the others. After the
 * launch (`is_launched`), the others wait for that stream. */
static CUresult join_streams(struct group group, const struct task *last, bool is_launched) {
    CUresult result = CUDA_SUCCESS;
    for (const struct task *task = group.tasks; task < last && result == CUDA_SUCCESS; task++) {
        if (task->comm == last->comm && !task->joins && task->stream != last->stream) {
            result = is_launched ? follow(task->stream, last->stream)
                                 : follow(last->stream, task->stream);
        }
    }
    return result;
}

static CUresult launch_kernel(const struct simgpu_exchange *exchange, const struct task *last) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_kernel);
    uint64_t hidden = ~(uint64_t)exchange;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &hidden, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof hidden}, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {2, 1, 1, 512, 1, 1, .hStream = last->stream};
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = DRIVER(cuStreamIsCapturing)(last->stream, &status);
    bool runs_now = status == CU_STREAM_CAPTURE_STATUS_NONE;
    result = result
                 ?: runs_now ? DRIVER(cuStreamWaitEvent)(last->stream, last->comm->last_kernel, 0)
                             : CUDA_SUCCESS;
    result = result ?: DRIVER(cuLaunchKernelEx)(&config, (CUfunction)kernel, NULL, extra);
    return result
               ?: runs_now ? DRIVER(cuEventRecord)(last->comm->last_kernel, last->stream)
                           : CUDA_SUCCESS;
}

/* Launches one kernel with all of the group's messages for one communicator. `last` is the group's
 * last task for that communicator. */
static enum result launch(struct group group, const struct task *last) {
    struct simgpu_exchange exchange = {.meeting = last->comm->meeting,
                                       .messages = calloc(group.count, sizeof last->messages)};
    if (exchange.messages == NULL) {
        return SYSTEM_ERROR;
    }
    for (const struct task *task = group.tasks; task <= last; task++) {
        if (task->comm == last->comm) {
            memcpy(exchange.messages + exchange.count, task->messages,
                   task->count * sizeof *task->messages);
            exchange.count += task->count;
            exchange.bytes_out += task->bytes_out;
            exchange.bytes_in += task->bytes_in;
        }
    }
    CUresult result = DRIVER(cuCtxPushCurrent_v2)(last->comm->context);
    if (result == CUDA_SUCCESS) {
        result = join_streams(group, last, false);
        result = result ?: launch_kernel(&exchange, last);
        result = result ?: join_streams(group, last, true);
        DRIVER(cuCtxPopCurrent_v2)(&(CUcontext){NULL});
    }
    free(exchange.messages);
    return result == CUDA_SUCCESS ? SUCCESS : CUDA_FAILED;
}

static bool is_last_of_its_communicator(struct group group, size_t index) {
    size_t later = index + 1;
    while (later < group.count && group.tasks[later].comm != group.tasks[index].comm) {
        later++;
    }
    return later == group.count;
}

static enum result run(struct group group) {
    enum result result = SUCCESS;
    for (size_t i = 0; i < group.count && result == SUCCESS; i++) {
        const struct task *task = &group.tasks[i];
        if (task->joins) {
            result = communicator_collect(task->comm, (uint64_t[SIMGPU_MOST_RANKS]){0});
        } else if (is_last_of_its_communicator(group, i)) {
            result = launch(group, task);
        }
    }
    return result;
}

static void set_states(struct group group, enum result state) {
    for (size_t i = 0; i < group.count; i++) {
        if (is_last_of_its_communicator(group, i)) {
            __atomic_store_n(&group.tasks[i].comm->state, state, __ATOMIC_RELEASE);
        }
    }
}

static void *run_later(void *argument) {
    struct group *group = argument;
    usleep(LAUNCH_DELAY_US);
    set_states(*group, run(*group));
    free(group->tasks);
    free(group);
    return NULL;
}

static enum result start_thread(struct group group) {
    struct group *copy = malloc(sizeof *copy);
    pthread_t thread;
    set_states(group, IN_PROGRESS);
    if (copy == NULL ||
        pthread_create(&thread, NULL, run_later, memcpy(copy, &group, sizeof group)) != 0) {
        set_states(group, SYSTEM_ERROR);
        free(copy);
        return SYSTEM_ERROR;
    }
    pthread_detach(thread);
    return IN_PROGRESS;
}

EXPORTED int ncclGroupStart(void) {
    depth++;
    return SUCCESS;
}

static enum result end_group(bool runs) {
    if (depth == 0 || --depth > 0) {
        return depth == 0 ? INVALID_USAGE : SUCCESS;
    }
    struct group group = open_group;
    open_group = (struct group){0};
    enum result result = !runs || group.count == 0          ? SUCCESS
                         : group.tasks[0].comm->is_blocking ? run(group)
                                                            : start_thread(group);
    if (result != IN_PROGRESS) {
        free(group.tasks);
    }
    return result;
}

EXPORTED int ncclGroupEnd(void) {
    return end_group(true);
}

EXPORTED int ncclGroupSimulateEnd(void *estimate) {
    (void)estimate;
    return end_group(false);
}

enum result group_add(const struct task *task) {
    if (open_group.count > 0 && open_group.tasks[0].comm->is_blocking != task->comm->is_blocking) {
        return INVALID_ARGUMENT;
    }
    struct task *tasks = realloc(open_group.tasks, (open_group.count + 1) * sizeof *tasks);
    if (tasks == NULL) {
        return SYSTEM_ERROR;
    }
    tasks[open_group.count++] = *task;
    open_group.tasks = tasks;
    depth++;
    return end_group(true);
}

/* Hooks on kernel launches.
 *
 * Each hook describes its launch as a `struct work` and brackets the driver's call with
 * shim/cuda/submit/submission.h, which fetches the pages that the kernel uses and keeps them from
 * moving. The launch's *footprint* is the memory that it may touch (core/footprint.h). The
 * footprint of a collective comes from its NCCL group. That of any other launch comes from the
 * kernel's parameters, and from the arguments of the cuBLAS or cuDNN call around it, if there is
 * one. The launch is *bounded* if the footprint is known to be complete, and then other pages can
 * move while the kernel runs. */
#include "shim/cuda/memory/unmanaged.h"
#include "shim/cuda/submit/submission.h"
#include "shim/frameworks/calls/library_call.h"
#include "shim/frameworks/kernels/batch.h"
#include "shim/frameworks/kernels/kernels.h"
#include "shim/frameworks/kernels/uploads.h"
#include "shim/frameworks/nccl/groups.h"
#include "shim/hooks/before_work.h"
#include "shim/hooks/imports.h"

/* Returns the kernel's record. A kernel that has not been seen before may come from a newly loaded
 * library, so imports are checked first. The kernel's code is analysed only when the job does not
 * fit, and not inside a cuBLAS or cuDNN call, whose arguments give the footprint. */
static const struct kernel *find_kernel_unlocking(CUfunction function) {
    const struct kernel *kernel = kernels_known(function);
    if (kernel == NULL) {
        process_unlock();
        imports_check();
        process_lock();
        kernel = kernels_learn_unlocking(function);
    }
    if (kernel->awaits_judgement && thread.is_under_pressure && thread.call == NULL) {
        kernel = kernels_judge_unlocking(function);
    }
    return kernel;
}

/* What the footprint of a kernel launch is read from. */
struct launch_source {
    const struct kernel_call *call;
    const struct kernel *kernel;
    struct uploaded_pointers table;
};

static void add_footprint(const struct work *work, struct footprint *footprint) {
    const struct launch_source *source = work->source;
    const struct kernel *kernel = source->kernel;
    if (work->is_collective) {
        groups_add_footprint(work->target.stream, footprint);
    } else if (thread.call != NULL) {
        library_call_add_footprint(thread.call, work->target.device, footprint);
        size_t first = footprint->count;
        kernels_add_footprint(kernel, source->call, false, footprint);
        library_call_drop_known(thread.call, footprint, first);
    } else {
        kernels_add_footprint(kernel, source->call, true, footprint);
    }
    footprint_add_words(footprint, source->table.words, source->table.count,
                        kernel->parameter_count, USES, TRUST_POINTER);
}

static CUresult start_launch(struct submission *submission, const struct kernel_call *launch,
                             CUstream stream) {
    if (process_mode() == MODE_OFF) {
        *submission = (struct submission){0};
        return CUDA_SUCCESS;
    }
    before_work();
    process_lock();
    /* Taking the stream may release the lock, and a kernel's record is valid only while the lock is
     * held. So the kernel is looked up last. */
    struct stream_target target = streams_take_target_unlocking(stream);
    const struct kernel *kernel = find_kernel_unlocking(launch->function);
    const struct library_call *call_around = thread.call;
    const struct launch_source source = {
        .call = launch,
        .kernel = kernel,
        .table =
            kernel->reads_upload ? uploads_find(launch, stream) : (struct uploaded_pointers){0},
    };
    struct work work = {
        .target = target,
        .name = kernel->name,
        .reason = call_around == NULL ? kernel->reason : NULL,
        .signature = call_around != NULL ? call_around->signature : kernel->signature,
        .bounded =
            process.options.overlap == OVERLAP_VETTED && kernel->has_layout &&
            (call_around != NULL ? call_around->bounded : kernel->vetted || source.table.count > 0),
        .is_kernel = true,
        .add_footprint = add_footprint,
        .source = &source,
    };
    if (kernel->batch_axis != BATCH_NOT_IN_GRID) {
        batch_see_grid(kernel->batch_axis, launch->grid_y, launch->grid_z);
    }
    if (groups_count > 0) {
        groups_describe_launch(&work);
    }
    CUresult result = submission_start_unlocking(submission, &work);
    process_unlock();
    return result;
}

/* The body of a launch hook. The driver may need device memory to load the kernel or to grow the
 * stack, so a launch that runs out of memory is retried after the pager has released some. */
#define LAUNCH(stream, grid_x, grid_y, grid_z, extra, call)                             \
    WITH_MEMORY_GIVEN_BACK(({                                                           \
        struct submission submission;                                                   \
        CUresult result = start_launch(                                                 \
            &submission,                                                                \
            &(struct kernel_call){function, grid_x, grid_y, grid_z, parameters, extra}, \
            stream_or_default(stream, per_thread));                                     \
        if (result == CUDA_SUCCESS) {                                                   \
            result = (call);                                                            \
            submission.launch.is_kernel = result == CUDA_SUCCESS;                       \
            submission_finish(&submission);                                             \
        }                                                                               \
        result;                                                                         \
    }))

#define SHAPE_PARAMETERS                                                                   \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes, CUstream stream
#define SHAPE grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream

HOOK_BOTH_FORMS(cuLaunchKernel, _ptsz,
                (CUfunction function, SHAPE_PARAMETERS, void **parameters, void **extra),
                LAUNCH(stream, grid_x, grid_y, grid_z, extra,
                       real(function, SHAPE, parameters, extra)))

HOOK_BOTH_FORMS(cuLaunchCooperativeKernel, _ptsz,
                (CUfunction function, SHAPE_PARAMETERS, void **parameters),
                LAUNCH(stream, grid_x, grid_y, grid_z, NULL, real(function, SHAPE, parameters)))

HOOK_BOTH_FORMS(cuLaunchKernelEx, _ptsz,
                (const CUlaunchConfig *config, CUfunction function, void **parameters,
                 void **extra),
                config == NULL
                    ? real(config, function, parameters, extra)
                    : LAUNCH(config->hStream, config->gridDimX, config->gridDimY, config->gridDimZ,
                             extra, real(config, function, parameters, extra)))

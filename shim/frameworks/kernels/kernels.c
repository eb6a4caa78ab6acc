#include "shim/frameworks/kernels/kernels.h"
#include "core/kernels/names.h"
#include "core/kernels/ptx.h"
#include "core/kernels/vetted.h"
#include "core/text.h"
#include "shim/frameworks/kernels/proofs.h"
#include "shim/frameworks/kernels/settings.h"
#include "shim/profiler/blockers.h"

/* Words in a parameter larger than this get TRUST_NONE, because a large struct is likely to contain
 * uninitialised words. They are still added to the footprint, but cannot make a freed tensor live
 * again. */
enum { SMALL_PARAMETER_BYTES = 64 };

static struct kernel *kernels;

/* Reads the offset and size of each parameter, and returns whether the list is complete and not
 * empty. The driver marks the end of the list with CUDA_ERROR_INVALID_VALUE. Any other error leaves
 * the layout unknown. */
static bool read_layout(struct kernel *kernel, bool is_library_kernel) {
    for (size_t index = 0;; index++) {
        struct parameter parameter = {0};
        CUresult result = is_library_kernel
                              ? REAL(cuKernelGetParamInfo)((CUkernel)kernel->handle, index,
                                                           &parameter.offset, &parameter.size_bytes)
                              : REAL(cuFuncGetParamInfo)(kernel->handle, index, &parameter.offset,
                                                         &parameter.size_bytes);
        if (result != CUDA_SUCCESS) {
            return result == CUDA_ERROR_INVALID_VALUE && index > 0;
        }
        struct parameter *grown = realloc(kernel->parameters, (index + 1) * sizeof *grown);
        if (grown == NULL) {
            return false;
        }
        grown[index] = parameter;
        kernel->parameters = grown;
        kernel->parameter_count = index + 1;
    }
}

static void say_verdict(const struct kernel *kernel) {
    DEBUG("%s kernel %s%s%s", kernel->vetted ? "vetted" : "unvetted",
          names_shorten(kernel->name).text, kernel->reason != NULL ? ": it " : "",
          kernel->reason ?: "");
}

/* Returns whether this is one of the two kernels of uploads.h. If the parameters differ in number
 * or size from those expected, PyTorch has changed the kernel, and the result is false. */
static bool reads_upload(const struct kernel *kernel) {
    size_t expected =
        strstr(kernel->name, "split_with_sizes_copy_out_contiguous_no_cast_kernel") != NULL ? 7
        : strstr(kernel->name, "21chunk_cat_cuda_kernel") != NULL                           ? 11
                                                                                            : 0;
    bool matches =
        kernel->is_from_pytorch && kernel->has_layout && kernel->parameter_count == expected;
    for (size_t i = 0; matches && i < expected; i++) {
        matches = kernel->parameters[i].size_bytes == sizeof(uint64_t);
    }
    return matches;
}

/* Fills in a new record. A launch may pass a CUkernel as its CUfunction, so both kinds of query are
 * tried. The name is not copied, since the driver keeps the string until the module is unloaded. */
static void describe(struct kernel *kernel, bool has_code, bool has_ptx) {
    const char *name = NULL;
    bool is_library_kernel = REAL(cuFuncGetName)(&name, kernel->handle) != CUDA_SUCCESS;
    bool named = !is_library_kernel ||
                 REAL(cuKernelGetName)(&name, (CUkernel)kernel->handle) == CUDA_SUCCESS;
    kernel->name = named && name != NULL ? name : "a kernel that the driver does not name";
    kernel->signature =
        named ? names_signature(kernel->name) : (uint32_t)((uintptr_t)kernel->handle >> 4);
    kernel->has_layout =
        named && ((!is_library_kernel && read_layout(kernel, false)) || read_layout(kernel, true));
    /* A kernel that has PTX is judged by its PTX, even if its name is on the built-in list. */
    bool is_only_listed = has_ptx && vetted_is_listed(kernel->name);
    kernel->vetted =
        kernel->has_layout && !is_only_listed && vetted_allows(kernel->name, settings_vetted());
    kernel->index_bytes = kernel->vetted ? settings_reach_bytes(kernel->name) : 0;
    kernel->operands = has_ptx ? OPERANDS_UNKNOWN : vetted_operands(kernel->name);
    kernel->awaits_judgement = has_code && kernel->has_layout && !kernel->vetted;
    kernel->is_from_pytorch = strncmp(kernel->name, "_ZN2at", strlen("_ZN2at")) == 0 ||
                              strstr(kernel->name, "3cub") != NULL;
    kernel->reads_upload = reads_upload(kernel);
    kernel->awaits_judgement &= !kernel->reads_upload;
    size_t sizes_bytes[2] = {0};
    for (size_t i = 0; i < MIN(kernel->parameter_count, 2); i++) {
        sizes_bytes[i] = kernel->parameters[i].size_bytes;
    }
    kernel->counts_elements = sizes_bytes[0] >= sizeof(uint32_t) &&
                              (strstr(kernel->name, "vectorized_elementwise_kernel") != NULL ||
                               strstr(kernel->name, "distribution_elementwise") != NULL);
    kernel->batch_axis = batch_axis_of(kernel->name);
    kernel->table = tables_recognise(kernel->name, sizes_bytes);
    if (!kernel->awaits_judgement || !has_ptx) {
        say_verdict(kernel);
    }
}

static void destroy(struct kernel *kernel) {
    free(kernel->parameters);
    free(kernel->reason);
    free(kernel);
}

const struct kernel *kernels_known(CUfunction function) {
    ASSERT_LOCKED();
    struct kernel *kernel = NULL;
    HASH_FIND_PTR(kernels, &function, kernel);
    return kernel;
}

const struct kernel *kernels_learn_unlocking(CUfunction function) {
    ASSERT_LOCKED();
    static const struct kernel unknown = {.name = "a kernel that could not be examined"};
    struct kernel *kernel = function != NULL ? calloc(1, sizeof *kernel) : NULL;
    if (kernel == NULL) {
        return &unknown;
    }
    kernel->handle = function;
    const struct code *code = modules_code_of(function);
    bool has_ptx = code != NULL && code->kind != CODE_MACHINE;
    process_unlock();
    describe(kernel, code != NULL, has_ptx);
    process_lock();
    if (kernels_known(function) == NULL) {
        HASH_ADD_PTR(kernels, handle, kernel);
    }
    const struct kernel *found = kernels_known(function);
    if (found != kernel) {
        destroy(kernel);
    }
    return found != NULL ? found : &unknown;
}

static void conclude(struct kernel *kernel, struct verdict verdict) {
    kernel->awaits_judgement = false;
    kernel->vetted = verdict.reach == REACH_BOUNDED ||
                     (verdict.reach == REACH_INDEXED &&
                      names_list_has(process.options.indexed,
                                     (struct word){kernel->name, strlen(kernel->name), true}));
    kernel->index_bytes = kernel->vetted ? verdict.index_bytes : 0;
    kernel->reason = kernel->vetted ? NULL : strdup(verdict.reason);
    if (kernel->vetted) {
        blockers_explain(kernel->name, PROVED_LATE_REASON);
    }
    say_verdict(kernel);
}

/* Analyses the kernel's PTX. In a kernel that Inductor (torch.compile) generated, a loaded index is
 * assumed to stay within its tensor, so REACH_INDEXED becomes REACH_BOUNDED. */
static struct verdict judge_ptx(const struct code *code, const char *name) {
    struct verdict verdict = ptx_judge(code->bytes, name);
    if (verdict.reach == REACH_INDEXED && code->kind == CODE_INDUCTORS_PTX &&
        ptx_has_inductors_name(name)) {
        verdict.reach = REACH_BOUNDED;
    }
    return verdict;
}

/* Requests a proof, and returns the kernel's record, or NULL if the record was dropped while the
 * lock was released. The code and the name stay valid without the lock, since the program may not
 * unload a kernel that it is launching. */
static struct kernel *request_proof_unlocking(CUfunction function) {
    const struct code *code = modules_code_of(function);
    const char *name = kernels_known(function)->name;
    process_unlock();
    const struct pending_proof *proof = proofs_request(code, name);
    process_lock();
    struct kernel *kernel = (struct kernel *)kernels_known(function);
    if (kernel != NULL) {
        kernel->proof = proof;
        kernel->awaits_judgement &= proof != NULL;
    }
    return kernel;
}

const struct kernel *kernels_judge_unlocking(CUfunction function) {
    ASSERT_LOCKED();
    struct kernel *kernel = (struct kernel *)kernels_known(function);
    const struct code *code = kernel->proof == NULL ? modules_code_of(function) : NULL;
    if (code != NULL && code->kind != CODE_MACHINE) {
        conclude(kernel, judge_ptx(code, kernel->name));
    } else if (code != NULL) {
        kernel = request_proof_unlocking(function);
    }
    if (kernel != NULL && kernel->awaits_judgement && kernel->proof != NULL &&
        kernel->proof->is_done) {
        conclude(kernel, kernel->proof->proof.verdict);
    }
    return kernel ?: kernels_learn_unlocking(function);
}

void kernels_forget(void) {
    ASSERT_LOCKED();
    struct kernel *kernel = kernels;
    HASH_CLEAR(hh, kernels);
    while (kernel != NULL) {
        struct kernel *next = kernel->hh.next;
        destroy(kernel);
        kernel = next;
    }
}

static const char *packed_parameters(void **extra, size_t *size_bytes) {
    const char *bytes = NULL;
    for (; extra != NULL && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            bytes = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1] != NULL) {
            *size_bytes = *(const size_t *)extra[1];
        }
    }
    return bytes;
}

/* Returns how far the parameter's words can be trusted to be pointers. PyTorch passes functors by
 * value, so in its kernels even a parameter of a pointer's size may not be a pointer. */
static enum trust trust_in(const struct kernel *kernel, struct parameter parameter) {
    if (parameter.size_bytes == sizeof(void *) && !kernel->is_from_pytorch) {
        return TRUST_POINTER;
    }
    return parameter.size_bytes <= SMALL_PARAMETER_BYTES ? TRUST_TENSOR_START : TRUST_NONE;
}

void kernels_add_footprint(const struct kernel *kernel, const struct kernel_call *launch, bool used,
                           struct footprint *footprint) {
    ASSERT_LOCKED();
    footprint->names_ends = kernel->is_from_pytorch;
    if (used) {
        footprint->bytes_before = footprint->bytes_after = kernel->index_bytes;
    }
    size_t packed_bytes = 0;
    const char *packed =
        launch->parameters == NULL ? packed_parameters(launch->extra, &packed_bytes) : NULL;
    for (size_t i = 0; kernel->has_layout && i < kernel->parameter_count; i++) {
        struct parameter parameter = kernel->parameters[i];
        const char *bytes = launch->parameters != NULL ? launch->parameters[i] : NULL;
        if (packed != NULL && parameter.offset + parameter.size_bytes <= packed_bytes) {
            bytes = packed + parameter.offset;
        }
        size_t lead = ROUND_UP(parameter.offset, 8) - parameter.offset;
        size_t before = footprint->count;
        if (bytes == NULL) {
            footprint->is_incomplete = true;
            continue;
        }
        if ((int)i == kernel->table.parameter && used) {
            tables_add_footprint(&kernel->table, bytes, parameter.size_bytes, parameter.offset / 8,
                                 (unsigned[]){launch->grid_x, launch->grid_y}, footprint);
        } else if (parameter.size_bytes >= lead + 8) {
            footprint_add_words(footprint, bytes + lead, (parameter.size_bytes - lead) / 8,
                                (parameter.offset + lead) / 8, used ? USES : MAY_TOUCH,
                                used ? trust_in(kernel, parameter) : TRUST_NONE);
        }
        if (lead == 0) {
            structs_refine(kernel->operands, i, bytes, parameter.size_bytes, parameter.offset / 8,
                           footprint, before);
        }
    }
    if (kernel->counts_elements && launch->parameters != NULL && launch->parameters[0] != NULL) {
        uint32_t count = 0;
        memcpy(&count, launch->parameters[0], sizeof count);
        footprint->elements = count;
    }
}

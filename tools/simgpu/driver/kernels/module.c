#include "kernels/module.h"
#include "kernels/ptx.h"
#include "simgpu_dnn.h"
#include "simgpu_gemm.h"
#include "simgpu_ranks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION_DEVICE_BYTES (256 * KIB)

/* This struct is behind both CUmodule and CUlibrary handles. */
struct CUmod_st {
    CUmodule next;
    uint64_t context_id; /* 0 for a library, which serves every context */
    enum function_kind kind;
    struct layout *layouts;
    CUfunction functions;
    void *host_object;
    struct ptx_kernel *ptx;
};

static CUmodule modules;

static CUresult load_data(CUmodule *loaded, const void *image, void *host_object) {
    struct CUmod_st module = {.kind = FUNCTION_HOST, .host_object = host_object};
    if (host_object == NULL) {
        REQUIRE(image != NULL, CUDA_ERROR_INVALID_VALUE);
        module.kind = strcmp(image, SIMGPU_GEMM_IMAGE) == 0 ? FUNCTION_GEMM
                      : ptx_is_text(image)                  ? FUNCTION_PTX
                                                            : FUNCTION_FOREIGN;
    }
    if (module.kind == FUNCTION_FOREIGN) {
        TRY(image_read(&module.layouts, image));
    } else if (module.kind == FUNCTION_PTX) {
        TRY(ptx_read(&module.ptx, &module.layouts, image));
    } else if (module.kind == FUNCTION_GEMM) {
        image_set_parameter(image_add_layout(&module.layouts, SIMGPU_GEMM_KERNEL), 0,
                            (struct parameter){0, sizeof(struct simgpu_gemm)});
        image_set_parameter(image_add_layout(&module.layouts, SIMGPU_DNN_KERNEL), 0,
                            (struct parameter){0, sizeof(struct simgpu_dnn)});
        image_set_parameter(image_add_layout(&module.layouts, SIMGPU_EXCHANGE_KERNEL), 0,
                            (struct parameter){0, sizeof(uint64_t)});
    }
    module.next = modules;
    modules = memcpy(sim_alloc(sizeof module), &module, sizeof module);
    *loaded = modules;
    return CUDA_SUCCESS;
}

static CUresult load_file(CUmodule *module, const char *path) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file != NULL, CUDA_ERROR_FILE_NOT_FOUND);
    fseek(file, 0, SEEK_END);
    size_t size_bytes = (size_t)MAX(ftell(file), 0);
    rewind(file);
    char *image = sim_alloc(size_bytes + 64);
    CUresult result = CUDA_ERROR_INVALID_IMAGE;
    char full_path[PATH_MAX];
    if (fread(image, 1, size_bytes, file) == size_bytes && image_is_cuda(image)) {
        result = load_data(module, image, NULL);
    } else if (realpath(path, full_path) != NULL) {
        void *host_object = dlopen(full_path, RTLD_NOW);
        result = host_object != NULL ? load_data(module, NULL, host_object) : result;
    }
    free(image);
    fclose(file);
    return result;
}

static CUresult unload(CUmodule module) {
    CUmodule *link = &modules;
    while (*link != NULL && *link != module) {
        link = &(*link)->next;
    }
    REQUIRE(*link != NULL, CUDA_ERROR_INVALID_HANDLE);
    *link = module->next;
    while (module->functions != NULL) {
        CUfunction function = module->functions;
        module->functions = function->next;
        free(function);
    }
    image_free(&module->layouts);
    ptx_release(module->ptx);
    free(module);
    return CUDA_SUCCESS;
}

static CUresult find_function(CUfunction *found, CUmodule module, const char *name,
                              bool is_kernel) {
    REQUIRE(module != NULL && name != NULL, CUDA_ERROR_INVALID_VALUE);
    struct layout *layout = NULL;
    HASH_FIND_STR(module->layouts, name, layout);
    const struct simgpu_kernel *host = NULL;
    if (module->kind == FUNCTION_HOST) {
        char symbol[1024];
        snprintf(symbol, sizeof symbol, "simgpu_kernel_%s", name);
        host = dlsym(module->host_object, symbol);
    }
    if (host != NULL && layout == NULL) {
        layout = image_add_layout(&module->layouts, name);
        image_set_parameter(layout, 0, (struct parameter){0, (uint32_t)host->args_bytes});
    }
    REQUIRE(layout != NULL, CUDA_ERROR_NOT_FOUND);
    CUfunction function = module->functions;
    while (function != NULL && (function->layout != layout || function->is_kernel != is_kernel)) {
        function = function->next;
    }
    if (function == NULL) {
        function = sim_alloc(sizeof *function);
        *function = (struct CUfunc_st){
            module->functions, module->kind, is_kernel, module, layout, host, module->ptx, 0};
        module->functions = function;
    }
    *found = function;
    return CUDA_SUCCESS;
}

/* Appends the name to the file that SIMGPU_KERNELS names. Several processes share the file, so each
 * line is appended with a single write. */
static void list_kernel(const char *name) {
    const char *path = getenv("SIMGPU_KERNELS");
    int fd = path != NULL ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (fd >= 0) {
        dprintf(fd, "%s\n", name);
        close(fd);
    }
}

CUresult module_load_function(CUfunction function, CUcontext context) {
    uint64_t owner = function->module->context_id;
    REQUIRE(owner == 0 || owner == context->id, CUDA_ERROR_INVALID_HANDLE);
    if ((function->loaded >> context->device & 1) == 0) {
        TRY(context_charge(context, device_overhead_bytes(FUNCTION_DEVICE_BYTES)));
        list_kernel(function->layout->name);
        function->loaded |= 1U << context->device;
    }
    return CUDA_SUCCESS;
}

static CUresult bind_to_context(CUresult loaded, const CUmodule *module) {
    TRY(loaded);
    (*module)->context_id = context_current()->id;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    SIM_ENTER(NEEDS_CONTEXT);
    return bind_to_context(load_file(module, path), module);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    SIM_ENTER(NEEDS_CONTEXT);
    return bind_to_context(load_data(module, image, NULL), module);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    (void)count;
    (void)options;
    (void)values;
    return cuModuleLoadData(module, image);
}

/* cuda.h speaks only of fat binaries here, but XLA passes plain cubins. */
CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(image != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(image_is_cuda(image), CUDA_ERROR_INVALID_IMAGE);
    return bind_to_context(load_data(module, image, NULL), module);
}

CUresult cuModuleUnload(CUmodule module) {
    SIM_ENTER(NEEDS_CONTEXT);
    return unload(module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    SIM_ENTER(NEEDS_CONTEXT);
    TRY(find_function(function, module, name, false));
    return module_load_function(*function, context_current());
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(jit_count == 0 || (jit_options != NULL && jit_values != NULL),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(count == 0 || (options != NULL && values != NULL), CUDA_ERROR_INVALID_VALUE);
    return load_data((CUmodule *)library, image, NULL);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(jit_count == 0 || (jit_options != NULL && jit_values != NULL),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(count == 0 || (options != NULL && values != NULL), CUDA_ERROR_INVALID_VALUE);
    return load_file((CUmodule *)library, path);
}

CUresult cuLibraryUnload(CUlibrary library) {
    SIM_ENTER(NEEDS_INIT);
    return unload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    SIM_ENTER(NEEDS_INIT);
    return find_function((CUfunction *)kernel, (CUmodule)library, name, true);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel handle) {
    SIM_ENTER(NEEDS_CONTEXT);
    CUfunction kernel = (CUfunction)handle;
    REQUIRE(kernel != NULL && kernel->is_kernel, CUDA_ERROR_INVALID_HANDLE);
    return find_function(function, kernel->module, kernel->layout->name, false);
}

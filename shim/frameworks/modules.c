#include "shim/frameworks/modules.h"

#include "core/kernels/ptx.h"
#include "shim/process/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Autotuning loads thousands. Those beyond this are kept without their text, and are unbounded. */
#define MOST_KEPT_BYTES (128 * MIB)

struct module {
    CUmodule handle;
    bool is_inductors;
    size_t size_bytes;
    UT_hash_handle hh;
    char text[];
};

struct function {
    CUfunction handle;
    struct module *module;
    UT_hash_handle hh;
};

static struct module *modules;
static struct function *functions;
static uint64_t kept_bytes;

static struct function *find_function(CUfunction handle) {
    struct function *function = NULL;
    HASH_FIND_PTR(functions, &handle, function);
    return function;
}

static void forget_function(struct function *function) {
    if (function != NULL) {
        HASH_DEL(functions, function);
        free(function);
    }
}

void modules_forget(CUmodule handle) {
    ASSERT_LOCKED();
    struct module *module = NULL;
    HASH_FIND_PTR(modules, &handle, module);
    if (module == NULL) {
        return;
    }
    struct function *function = NULL;
    struct function *next = NULL;
    HASH_ITER (hh, functions, function, next) {
        forget_function(function->module == module ? function : NULL);
    }
    kept_bytes -= module->size_bytes;
    HASH_DEL(modules, module);
    free(module);
}

/* Only PTX that marks its pointers can be judged. A handle may be that of a module whose context
 * has ended. */
static void keep(CUmodule handle, struct bytes image) {
    struct bytes text = ptx_of_cubin(image);
    bool has_ptx =
        text.start != NULL && memmem(text.start, text.size, ".ptr", strlen(".ptr")) != NULL;
    bool is_inductors = has_ptx && ptx_has_inductors_source(image);
    process_lock();
    modules_forget(handle);
    text.size = text.size <= LARGEST_PTX_BYTES && kept_bytes < MOST_KEPT_BYTES ? text.size : 0;
    struct module *module = has_ptx ? malloc(sizeof *module + text.size) : NULL;
    if (module != NULL) {
        *module = (struct module){
            .handle = handle, .is_inductors = is_inductors, .size_bytes = text.size};
        memcpy(module->text, text.start, text.size);
        HASH_ADD_PTR(modules, handle, module);
        if (module->hh.tbl != NULL) {
            kept_bytes += text.size;
        } else {
            free(module);
        }
    }
    process_unlock();
}

/* The driver has accepted the image, so its tables lie within it. */
void modules_loaded(CUmodule module, const void *image) {
    if (process_manages()) {
        keep(module, (struct bytes){image, PTRDIFF_MAX / 2});
    }
}

void modules_loaded_file(CUmodule module, const char *path) {
    if (!process_manages()) {
        return;
    }
    int saved_errno = errno;
    struct stat status = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_small =
        fd >= 0 && fstat(fd, &status) == 0 && (uint64_t)status.st_size <= 8 * LARGEST_PTX_BYTES;
    char *image = is_small ? malloc((size_t)status.st_size + 1) : NULL;
    ssize_t size = image != NULL ? pread(fd, image, (size_t)status.st_size, 0) : 0;
    keep(module, (struct bytes){image, (size_t)MAX(size, 0)});
    free(image);
    if (fd >= 0) {
        close(fd);
    }
    errno = saved_errno;
}

void modules_found(CUmodule handle, CUfunction found) {
    if (!process_manages()) {
        return;
    }
    process_lock();
    struct module *module = NULL;
    HASH_FIND_PTR(modules, &handle, module);
    forget_function(find_function(found));
    struct function *function = module != NULL ? malloc(sizeof *function) : NULL;
    if (function != NULL) {
        *function = (struct function){.handle = found, .module = module};
        HASH_ADD_PTR(functions, handle, function);
        if (function->hh.tbl == NULL) {
            free(function);
        }
    }
    process_unlock();
}

bool modules_have_ptx(CUfunction function) {
    ASSERT_LOCKED();
    return find_function(function) != NULL;
}

struct verdict modules_judge(CUfunction function, const char *name) {
    ASSERT_LOCKED();
    const struct module *module = find_function(function)->module;
    struct verdict verdict = ptx_judge((struct bytes){module->text, module->size_bytes}, name);
    if (verdict.reach == REACH_INDEXED && module->is_inductors && ptx_has_inductors_name(name)) {
        verdict.reach = REACH_BOUNDED;
    }
    return verdict;
}

#include "shim/frameworks/kernels/modules.h"

#include "core/kernels/ptx.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The limit on the total size of the copies, separately for machine code and for PTX. Autotuning
 * loads thousands of modules. Beyond the limit, further modules' code is not kept, and their
 * kernels are unbounded. */
#define MOST_COPIED_BYTES(code) ((code)->kind == CODE_MACHINE ? 64 * MIB : 128 * MIB)

/* What the runtime passes in place of a fat binary, as in fatbinary_section.h. */
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
struct wrapper {
    uint32_t magic, version;
    const void *image;
};

struct handle {
    const void *key;
    const struct handle *owner; /* the loaded module or library; may be this handle */
    UT_hash_handle hh;
    /* only in an owner: one element, followed by the bytes if they are a copy */
    struct code code[];
};

static struct handle *handles;

/* Returns the counter of copied bytes for this kind of code: machine code or PTX. */
static uint64_t *copied_bytes_like(const struct code *code) {
    static uint64_t totals[2];
    return &totals[code->kind == CODE_MACHINE];
}

static struct handle *find(const void *key) {
    struct handle *handle = NULL;
    HASH_FIND_PTR(handles, &key, handle);
    return handle;
}

static bool add(struct handle *handle) {
    HASH_ADD_PTR(handles, key, handle);
    bool is_added = handle->hh.tbl != NULL;
    if (!is_added) {
        free(handle);
    }
    return is_added;
}

static uint64_t copied_bytes_of(const struct code *code) {
    return code->is_copy ? code->bytes.size : 0;
}

void modules_forget(const void *key) {
    ASSERT_LOCKED();
    struct handle *forgotten = find(key);
    if (forgotten == NULL) {
        return;
    }
    HASH_DEL(handles, forgotten);
    if (forgotten->owner == forgotten) {
        *copied_bytes_like(forgotten->code) -= copied_bytes_of(forgotten->code);
        struct handle *handle = NULL;
        struct handle *next = NULL;
        HASH_ITER (hh, handles, handle, next) {
            if (handle->owner == forgotten) {
                /* clang-tidy wrongly supposes that uthash frees its table while entries remain. */
                HASH_DEL(handles, handle); /* NOLINT(clang-analyzer-unix.Malloc) */
                free(handle);
            }
        }
    }
    free(forgotten);
}

/* Returns the part of the image to keep. The result has no bytes if the image holds nothing that
 * could be analysed. `lasts` says that the image stays in the program's memory until the unload. */
static struct code code_in(struct bytes image, bool lasts) {
    struct bytes text = ptx_of_cubin(image);
    if (text.start != NULL && memmem(text.start, text.size, ".ptr", strlen(".ptr")) != NULL) {
        text.size = text.size <= LARGEST_PTX_BYTES ? text.size : 0;
        return (struct code){ptx_has_inductors_source(image) ? CODE_INDUCTORS_PTX : CODE_PTX, text,
                             true};
    }
    if (process.options.prove == PROVE_OFF || process.options.overlap == OVERLAP_OFF) {
        return (struct code){0};
    }
    return (struct code){CODE_MACHINE, elf_measure_image(image), !lasts};
}

/* Records the image's code under `key`. Any old record of the key is dropped first: the driver may
 * have reused the handle of a module that was destroyed with its context and never unloaded. */
static void keep(const void *key, struct bytes image, bool lasts) {
    struct code code = code_in(image, lasts);
    process_lock();
    modules_forget(key);
    if (*copied_bytes_like(&code) + copied_bytes_of(&code) > MOST_COPIED_BYTES(&code)) {
        code.bytes = (struct bytes){code.kind != CODE_MACHINE ? "" : NULL, 0};
    }
    uint64_t size_bytes = copied_bytes_of(&code);
    struct handle *handle =
        code.bytes.start != NULL ? malloc(sizeof *handle + sizeof code + size_bytes) : NULL;
    if (handle != NULL) {
        *handle = (struct handle){.key = key, .owner = handle};
        if (code.is_copy) {
            code.bytes.start = memcpy(handle->code + 1, code.bytes.start, size_bytes);
        }
        handle->code[0] = code;
        *copied_bytes_like(&code) += add(handle) ? size_bytes : 0;
    }
    process_unlock();
}

static bool is_wrapper(const void *image) {
    return strncmp(image, WRAPPER_MAGIC, strlen(WRAPPER_MAGIC)) == 0;
}

/* Returns the image, without the runtime's wrapper if it has one. The true size is not known yet,
 * so the returned size is effectively unlimited. */
static struct bytes unwrap(const void *image) {
    if (is_wrapper(image)) {
        struct wrapper wrapper;
        memcpy(&wrapper, image, sizeof wrapper);
        image = wrapper.image;
    }
    return (struct bytes){image, image != NULL ? PTRDIFF_MAX / 2 : 0};
}

void modules_loaded(const void *key, const void *image) {
    if (process_manages()) {
        keep(key, unwrap(image), false);
    }
}

/* An image in the runtime's wrapper need not be copied. Such an image is part of the program or of
 * a shared library, and the runtime unloads the code when that library is closed. */
void modules_loaded_library(const void *key, const void *image, bool is_preserved) {
    if (process_manages()) {
        keep(key, unwrap(image), is_preserved || is_wrapper(image));
    }
}

void modules_loaded_file(const void *key, const char *path) {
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
    keep(key, (struct bytes){image, (size_t)MAX(size, 0)}, false);
    free(image);
    if (fd >= 0) {
        close(fd);
    }
    errno = saved_errno;
}

void modules_found(const void *key, const void *within) {
    if (!process_manages() || key == within) {
        return;
    }
    process_lock();
    const struct handle *known = find(key);
    const struct handle *source = find(within);
    if (known == NULL || source == NULL || known->owner != source->owner) {
        modules_forget(key);
        source = find(within);
        struct handle *handle = source != NULL ? malloc(sizeof *handle) : NULL;
        if (handle != NULL) {
            *handle = (struct handle){.key = key, .owner = source->owner};
            add(handle);
        }
    }
    process_unlock();
}

const struct code *modules_code_of(const void *key) {
    ASSERT_LOCKED();
    const struct handle *handle = find(key);
    return handle != NULL ? handle->owner->code : NULL;
}

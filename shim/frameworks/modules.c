#include "shim/frameworks/modules.h"

#include "core/kernels/ptx.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Autotuning loads thousands of modules. Those beyond this are kept without their code, and their
 * kernels are unbounded. */
#define MOST_COPIED_BYTES (128 * MIB)

/* What the runtime passes in place of a fat binary, as in fatbinary_section.h. */
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
struct wrapper {
    uint32_t magic, version;
    const void *image;
};

struct handle {
    const void *key;
    const struct handle *owner; /* the module or library that was loaded, which may be this one */
    UT_hash_handle hh;
    struct code code[]; /* an owner has one, followed by the bytes if they are a copy */
};

static struct handle *handles;
static uint64_t copied_bytes;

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
    return code->library.order == 0 ? code->bytes.size : 0;
}

void modules_forget(const void *key) {
    ASSERT_LOCKED();
    struct handle *forgotten = find(key);
    if (forgotten == NULL) {
        return;
    }
    HASH_DEL(handles, forgotten);
    if (forgotten->owner == forgotten) {
        copied_bytes -= copied_bytes_of(forgotten->code);
        struct handle *handle = NULL;
        struct handle *next = NULL;
        HASH_ITER (hh, handles, handle, next) {
            if (handle->owner == forgotten) {
                HASH_DEL(handles, handle);
                free(handle);
            }
        }
    }
    free(forgotten);
}

/* Its bytes are none if there is nothing in the image that could be judged. */
static struct code code_in(struct bytes image) {
    struct bytes text = ptx_of_cubin(image);
    if (text.start != NULL && memmem(text.start, text.size, ".ptr", strlen(".ptr")) != NULL) {
        text.size = text.size <= LARGEST_PTX_BYTES ? text.size : 0;
        return (struct code){ptx_has_inductors_source(image) ? CODE_INDUCTORS_PTX : CODE_PTX,
                             .bytes = text};
    }
    if (process.options.prove == PROVE_OFF || process.options.overlap == OVERLAP_OFF) {
        return (struct code){0};
    }
    struct library library = links_library_of(image.start);
    return (struct code){CODE_MACHINE, elf_measure_image(image),
                         library.is_constant ? library : (struct library){0}};
}

/* The key may be that of a module whose context has ended, and which was never unloaded. */
static void keep(const void *key, struct bytes image) {
    struct code code = code_in(image);
    process_lock();
    modules_forget(key);
    if (copied_bytes + copied_bytes_of(&code) > MOST_COPIED_BYTES) {
        code.bytes = (struct bytes){code.kind != CODE_MACHINE ? "" : NULL, 0};
    }
    uint64_t size_bytes = copied_bytes_of(&code);
    struct handle *handle =
        code.bytes.start != NULL ? malloc(sizeof *handle + sizeof code + size_bytes) : NULL;
    if (handle != NULL) {
        *handle = (struct handle){.key = key, .owner = handle};
        if (code.library.order == 0) {
            code.bytes.start = memcpy(handle->code + 1, code.bytes.start, size_bytes);
        }
        handle->code[0] = code;
        copied_bytes += add(handle) ? size_bytes : 0;
    }
    process_unlock();
}

void modules_loaded(const void *key, const void *image) {
    if (!process_manages()) {
        return;
    }
    if (strncmp(image, WRAPPER_MAGIC, strlen(WRAPPER_MAGIC)) == 0) {
        struct wrapper wrapper;
        memcpy(&wrapper, image, sizeof wrapper);
        image = wrapper.image;
    }
    keep(key, (struct bytes){image, image != NULL ? PTRDIFF_MAX / 2 : 0});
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
    keep(key, (struct bytes){image, (size_t)MAX(size, 0)});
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

bool modules_can_read(const struct code *code) {
    if (code->library.order == 0) {
        return true;
    }
    struct library now = links_library_of(code->bytes.start + code->bytes.size - 1);
    return now.is_constant && strcmp(now.name, code->library.name) == 0;
}

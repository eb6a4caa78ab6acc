#include "shim/profiler/stacks.h"
#include "shim/profiler/record.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { KNOWN_FRAMES = 2048 };

struct known_frame {
    const void *address;
    bool is_noise;
    struct frame_name name;
};

static int (*unwind)(void **frames, int most);
static struct known_frame known[KNOWN_FRAMES];
static struct stack chosen[2 * REPORT_SITES + SHORTAGE_HOLDERS];
static size_t known_count, chosen_count;

/* libunwind is loaded with RTLD_LOCAL, because linking it would replace the unwinder that the
 * program's C++ exceptions use. The fallback is glibc's backtrace, which is about twenty times
 * slower. backtrace loads a library on its first call, so that call is made here. */
void stacks_start(void) {
#ifdef __SANITIZE_THREAD__
    /* libunwind frees a thread's cache after ThreadSanitizer has destroyed its own state for the
     * thread, which crashes. */
    void *library = NULL;
#else
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
#endif
    __typeof__(unwind) found = library != NULL ? dlsym_real()(library, "unw_backtrace") : NULL;
    if (found == NULL) {
        found = driver_find_next("backtrace", "libc.so.6");
    }
    dlerror();
    found(&(void *){NULL}, 1);
    __atomic_store_n(&unwind, found, __ATOMIC_RELEASE);
}

void stacks_capture(struct stack *stack) {
    ASSERT_UNLOCKED();
    __typeof__(unwind) function = __atomic_load_n(&unwind, __ATOMIC_ACQUIRE);
    int count = function != NULL ? function(stack->frames, STACK_FRAMES) : 0;
    stack->count = (size_t)MAX(count, 0);
}

static struct known_frame *find(const void *address) {
    for (size_t i = 0; i < known_count; i++) {
        if (known[i].address == address) {
            return &known[i];
        }
    }
    return NULL;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Finds the library and symbol of a stack frame. The frames of memshim, of PyTorch's allocator and
 * of PyTorch's dispatcher occur in every stack, so they are marked as noise. */
static void look_up(struct known_frame *frame, const void *own_base) {
    struct frame_name *name = &frame->name;
    Dl_info info = {0};
    if (dladdr((const char *)frame->address - 1, &info) != 0 && info.dli_fname != NULL) {
        snprintf(name->library, sizeof name->library, "%s", basename(info.dli_fname));
        snprintf(name->symbol, sizeof name->symbol, "%s",
                 info.dli_sname != NULL ? info.dli_sname : "");
    }
    name->offset = (uint64_t)frame->address - (uint64_t)info.dli_fbase;
    frame->is_noise =
        info.dli_fbase == own_base || starts_with(name->library, "libc10") ||
        (starts_with(name->library, "libtorch") &&
         (name->symbol[0] == '\0' || starts_with(name->symbol, "_ZN2at6detail") ||
          starts_with(name->symbol, "_ZN3c10") || strstr(name->symbol, "10redispatch") != NULL));
}

void stacks_choose(void) {
    const struct site *top[COUNT(chosen)];
    const struct profile *profile = record_run()->profile;
    uint64_t peak_tick = profile->buffers.moments[MOMENT_PEAK].tick;
    size_t count = sites_rank(&profile->sites, BY_PEAK_BYTES, peak_tick, top, REPORT_SITES);
    count += sites_rank(&profile->sites, BY_MOVED_BYTES, peak_tick, top + count, REPORT_SITES);
    for (size_t i = 0; i < record_run()->shortage.holder_count; i++) {
        top[count++] = record_run()->shortage.holders[i];
    }
    for (size_t i = 0; i < count; i++) {
        chosen[i] = top[i]->stack;
    }
    chosen_count = count;
}

void stacks_look_up(void) {
    Dl_info own = {0};
    dladdr(&known_count, &own);
    for (const struct stack *stack = chosen; stack < chosen + chosen_count; stack++) {
        for (size_t i = 0; i < stack->count && known_count < KNOWN_FRAMES; i++) {
            if (find(stack->frames[i]) == NULL) {
                known[known_count].address = stack->frames[i];
                look_up(&known[known_count], own.dli_fbase);
                known_count++;
            }
        }
    }
}

size_t stacks_name(const struct stack *stack, const struct frame_name *names[REPORT_FRAMES]) {
    static struct frame_name bare[REPORT_FRAMES];
    size_t count = 0;
    for (size_t i = 0; i < stack->count && count < REPORT_FRAMES; i++) {
        const struct known_frame *frame = find(stack->frames[i]);
        bare[count].offset = (uint64_t)stack->frames[i];
        names[count] = frame != NULL ? &frame->name : &bare[count];
        count += frame == NULL || !frame->is_noise;
    }
    return count;
}

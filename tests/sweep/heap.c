#include "tests/sweep/heap.h"

#include <stdbool.h>
#include <stddef.h>

static struct test_heap heap;

struct test_heap *test_heap(void) {
    return &heap;
}

static bool fails(void) {
    return ++heap.calls == heap.failing_call;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): --wrap requires these names */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *memory);

void *__wrap_malloc(size_t size) {
    return fails() ? NULL : (heap.live_blocks++, __real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : (heap.live_blocks++, __real_calloc(count, size));
}

void *__wrap_realloc(void *memory, size_t size) {
    return fails() ? NULL : (heap.live_blocks += memory == NULL, __real_realloc(memory, size));
}

char *__wrap_strdup(const char *text) {
    return fails() ? NULL : (heap.live_blocks++, __real_strdup(text));
}

void __wrap_free(void *memory) {
    heap.live_blocks -= memory != NULL;
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier) */

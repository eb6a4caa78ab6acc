#include "tests/process/programs/c10_cuda.h"

#include <pthread.h>
#include <string.h>

/* Storing each result prevents a tail call, which would hide this library from the shim's check of
 * its caller. The separate slots keep the compiler from merging functions. */
static _Thread_local volatile CUresult results[4];

CUresult torch_allocate(CUdeviceptr *address, size_t size_bytes) {
    return results[2] = cuMemAlloc_v2(address, size_bytes);
}

CUresult torch_reserve(CUdeviceptr *address, size_t size_bytes) {
    return results[0] = cuMemAddressReserve(address, size_bytes, 0, 0, 0);
}

CUresult torch_create(CUmemGenericAllocationHandle *handle, size_t size_bytes) {
    return results[1] = cuMemCreate(handle, size_bytes, &DEVICE_FRAME, 0);
}

CUresult torch_ask_memory(size_t *free_bytes, size_t *total_bytes) {
    return results[3] = cuMemGetInfo_v2(free_bytes, total_bytes);
}

void (*torch_empty_cache)(void);

static pthread_mutex_t gil = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool has_gil;

void torch_hold_gil(bool holds) {
    (holds ? pthread_mutex_lock : pthread_mutex_unlock)(&gil);
    has_gil = holds;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */
#define PYTHON(result, name, parameters)                           \
    __attribute__((visibility("default"))) result name parameters; \
    result name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

PYTHON(int, Py_IsInitialized, (void)) {
    return torch_empty_cache != NULL;
}

PYTHON(int, PyGILState_Check, (void)) {
    return has_gil;
}

PYTHON(int, PyGILState_Ensure, (void)) {
    torch_hold_gil(true);
    return 1;
}

PYTHON(void, PyGILState_Release, (int state)) {
    torch_hold_gil(state == 0);
}

/* The address of `gil` stands in for every Python object. */
PYTHON(void *, PyImport_GetModuleDict, (void)) {
    return &gil;
}

PYTHON(void *, PyModule_GetDict, (void *module)) {
    return module;
}

PYTHON(void *, PyDict_GetItemString, (void *dictionary, const char *key)) {
    return strcmp(key, "torch._C") == 0 || strcmp(key, "_cuda_emptyCache") == 0 ? dictionary : NULL;
}

PYTHON(void *, PyCFunction_GetFunction, (void *function)) {
    return function;
}

PYTHON(void *, PyObject_CallNoArgs, (void *function)) {
    torch_empty_cache();
    return function;
}

PYTHON(void, Py_DecRef, (void *object)) {
    (void)object;
}

PYTHON(void, PyErr_Clear, (void)) {
}

#include "shim/profiler/python.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/record.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { DEEPEST_FRAME = 96 };

/* All are in the stable ABI of Python 3.10. An object is only ever a pointer here. */
#define PYTHON_FUNCTIONS(X)                                   \
    X(int, Py_IsInitialized, (void))                          \
    X(int, Py_AddPendingCall, (int (*call)(void *), void *))  \
    X(int, Py_AtExit, (void (*call)(void)))                   \
    X(void *, PyEval_GetFrame, (void))                        \
    X(int, PyFrame_GetLineNumber, (void *frame))              \
    X(void *, PyFrame_GetCode, (void *frame))                 \
    X(void *, PyObject_GetAttrString, (void *, const char *)) \
    X(int, PyObject_IsTrue, (void *object))                   \
    X(void *, PyUnicode_EncodeFSDefault, (void *text))        \
    X(char *, PyBytes_AsString, (void *bytes))                \
    X(void, Py_IncRef, (void *object))                        \
    X(void, Py_DecRef, (void *object))                        \
    X(void, PyErr_Clear, (void))

#define DECLARE(result, name, parameters) result(*name) parameters;
static struct { PYTHON_FUNCTIONS(DECLARE) } python;

static bool is_present, is_asked, has_answered;

void python_start(void) {
    bool has_all = true;
#define FIND(result, name, parameters) \
    has_all = has_all && (python.name = dlsym_real()(RTLD_DEFAULT, #name)) != NULL;
    PYTHON_FUNCTIONS(FIND)
    dlerror();
    __atomic_store_n(&is_present, has_all, __ATOMIC_RELEASE);
}

bool python_is_running(void) {
    return __atomic_load_n(&is_present, __ATOMIC_ACQUIRE) && python.Py_IsInitialized() != 0;
}

/* The end of a long path says the most. */
static void read_text(void *code, const char *attribute, char *out, size_t size) {
    void *text = python.PyObject_GetAttrString(code, attribute);
    void *bytes = text != NULL ? python.PyUnicode_EncodeFSDefault(text) : NULL;
    const char *value = bytes != NULL ? python.PyBytes_AsString(bytes) : NULL;
    if (value != NULL) {
        snprintf(out, size, "%s", value + saturating_sub(strlen(value), size - 1));
    } else {
        python.PyErr_Clear();
    }
    python.Py_DecRef(bytes);
    python.Py_DecRef(text);
}

static struct source_line read_line(void *frame) {
    struct source_line line = {.line = (uint32_t)MAX(python.PyFrame_GetLineNumber(frame), 0)};
    void *code = python.PyFrame_GetCode(frame);
    read_text(code, "co_filename", line.file, sizeof line.file);
    read_text(code, "co_name", line.function, sizeof line.function);
    python.Py_DecRef(code);
    return line;
}

static bool is_in(const struct source_line *line, const char *path) {
    return strstr(line->file, path) != NULL;
}

static bool is_named(const struct source_line *line, const char *function) {
    return strcmp(line->function, function) == 0;
}

static uint32_t zero_stage_of(const struct source_line *line) {
    if (is_in(line, "/torch/distributed/fsdp/") || is_in(line, "/deepspeed/runtime/zero/stage3") ||
        is_in(line, "/deepspeed/runtime/zero/partition_parameters")) {
        return 3;
    }
    return is_in(line, "/deepspeed/runtime/zero/stage_1_and_2") ||
           is_in(line, "/torch/distributed/optim/zero_redundancy_optimizer");
}

/* `is_innermost` is true until a frame that is more than a wrapper has been seen. */
static void weigh(struct python_place *place, const struct source_line *line, bool *is_innermost) {
    bool is_installed = is_in(line, "-packages/");
    bool is_standard = !is_installed && (is_in(line, "/lib/python3") || is_in(line, "<frozen "));
    bool is_own = !is_installed && !is_standard;
    if (place->line.file[0] == '\0' && !is_standard && !is_in(line, "-packages/torch/")) {
        place->line = *line;
    }
    if (place->caller.file[0] == '\0' && is_own) {
        place->caller = *line;
    }
    if (*is_innermost && is_own && !is_named(line, "__init__")) {
        place->origin = ORIGIN_PROGRAM;
    }
    if ((is_in(line, "/torch/nn/modules/") &&
         (is_named(line, "__init__") || is_named(line, "_apply"))) ||
        is_named(line, "from_pretrained")) {
        place->origin = ORIGIN_MODULE;
    }
    place->zero_stage = MAX(place->zero_stage, zero_stage_of(line));
    *is_innermost = *is_innermost && is_named(line, "__torch_function__");
}

/* After Ctrl-C, Python ends by a signal that runs no destructor and no handler of ours. */
static void report_at_end(void) {
    if (process_mode() != MODE_OFF) {
        exit_outdate_report();
        exit_refresh_report();
    }
}

/* Reading frames may collect garbage, which frees tensors, so it is done without the lock. */
static int answer(void *unused) {
    (void)unused;
    struct python_place place = {0};
    bool is_innermost = true;
    __atomic_store_n(&is_asked, false, __ATOMIC_RELEASE);
    if (process_mode() == MODE_OFF) {
        return 0;
    }
    if (!has_answered) {
        has_answered = true;
        python.Py_AtExit(report_at_end);
    }
    void *frame = python.PyEval_GetFrame();
    python.Py_IncRef(frame);
    for (int depth = 0;
         frame != NULL && python.PyObject_IsTrue(frame) == 1 && depth < DEEPEST_FRAME; depth++) {
        struct source_line line = read_line(frame);
        weigh(&place, &line, &is_innermost);
        void *back = python.PyObject_GetAttrString(frame, "f_back");
        python.Py_DecRef(frame);
        frame = back;
    }
    if (frame == NULL) {
        python.PyErr_Clear();
    }
    python.Py_DecRef(frame);
    process_lock();
    profile_place_waiting(record_run()->profile, &place);
    process_unlock();
    return 0;
}

void python_ask(void) {
    if (!__atomic_exchange_n(&is_asked, true, __ATOMIC_ACQ_REL) &&
        python.Py_AddPendingCall(answer, NULL) != 0) {
        __atomic_store_n(&is_asked, false, __ATOMIC_RELEASE);
    }
}

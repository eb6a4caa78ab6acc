#include "shim/profiler/python/frames.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/python/objects.h"
#include "shim/profiler/python/survey.h"
#include "shim/profiler/record.h"

#include <stdio.h>
#include <string.h>

enum { DEEPEST_FRAME = 192, CACHE_KEY_LETTERS = 52 };

static bool is_present, is_asked, has_answered, has_ended;

void python_start(void) {
    survey_start();
    __atomic_store_n(&is_present, objects_find_python(), __ATOMIC_RELEASE);
}

bool python_is_running(void) {
    return __atomic_load_n(&is_present, __ATOMIC_ACQUIRE) && python.Py_IsInitialized() != 0;
}

/* Copies a string attribute of a code object. A string that is too long loses its start, because
 * the end of a path is the most informative part. */
static void read_text(void *code, const char *attribute, char *out, size_t size) {
    const char *value = objects_text(objects_attribute(code, attribute));
    snprintf(out, size, "%s", value + saturating_sub(strlen(value), size - 1));
}

static struct source_line read_line(void *frame) {
    struct source_line line = {.line = (uint32_t)MAX(python.PyFrame_GetLineNumber(frame), 0)};
    void *code = objects_keep(python.PyFrame_GetCode(frame)); /* f_code would run audit hooks */
    read_text(code, "co_filename", line.file, sizeof line.file);
    read_text(code, "co_name", line.function, sizeof line.function);
    return line;
}

static bool is_in(const struct source_line *line, const char *path) {
    return strstr(line->file, path) != NULL;
}

static bool is_named(const struct source_line *line, const char *function) {
    return strcmp(line->function, function) == 0;
}

/* Returns the ZeRO stage that the line's library implies, or 0. */
static uint32_t zero_stage_of(const struct source_line *line) {
    if (is_in(line, "/torch/distributed/fsdp/") || is_in(line, "/deepspeed/runtime/zero/stage3") ||
        is_in(line, "/deepspeed/runtime/zero/partition_parameters")) {
        return 3;
    }
    return is_in(line, "/deepspeed/runtime/zero/stage_1_and_2") ||
           is_in(line, "/torch/distributed/optim/zero_redundancy_optimizer");
}

static enum trainer trainer_of(const struct source_line *line) {
    return is_in(line, "/transformers/trainer.py") ? TRAINER_HUGGING_FACE
           : is_in(line, "/pytorch_lightning/trainer/") ||
                   is_in(line, "/lightning/pytorch/trainer/")
               ? TRAINER_LIGHTNING
           : is_in(line, "/deepspeed/runtime/engine.py") ? TRAINER_DEEPSPEED
                                                         : TRAINER_NONE;
}

/* Returns whether the line is in code that torch.compile generated, or in Triton. The generated
 * files are recognized by their names, which are base-32 hashes, because their cache may be
 * anywhere. */
static bool is_generated(const struct source_line *line) {
    const char *name = basename(line->file);
    size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyz234567");
    return (letters == CACHE_KEY_LETTERS && strcmp(name + letters, ".py") == 0) ||
           is_in(line, "<eval_with_key>") || is_in(line, "-packages/triton/") ||
           (line->file[0] == '<' && is_in(line, "codegen"));
}

static bool is_compiler(const struct source_line *line) {
    return is_in(line, "/torch/_dynamo/convert_frame.py");
}

/* Adds a Python frame to `calls` if the frame shows what the program is calling. Frames arrive from
 * the innermost to the outermost. Modules that torch.compile calls while it traces do not count.
 *
 * Reading a frame's local variables keeps their values alive until the frame returns. So only
 * frames that keep those values alive anyway are noted. */
static void note_call(struct calls *calls, void *frame, const struct source_line *line) {
    bool is_of_module = is_in(line, "/torch/nn/modules/module.py");
    /* diffusers wraps the methods that are called instead of forward, such as an autoencoder's
     * decode. */
    if ((is_of_module && is_named(line, "_wrapped_call_impl")) ||
        (is_named(line, "wrapper") && is_in(line, "/diffusers/utils/accelerate_utils.py"))) {
        calls->module_count += calls->module_count < COUNT(calls->modules);
        calls->modules[calls->module_count - 1] = frame;
    } else if (is_named(line, "wrapper") && is_in(line, "/torch/optim/optimizer.py")) {
        calls->optimizer = calls->optimizer ?: frame;
    } else if (is_of_module &&
               (is_named(line, "to") || is_named(line, "cuda") || is_named(line, "to_empty"))) {
        calls->moving = frame;
    } else if (is_named(line, "_reconstruct") && is_in(line, "/copy.py")) {
        calls->copying = frame;
    } else if (is_named(line, "generate") && is_in(line, "/transformers/")) {
        calls->is_generating = true;
    } else if (is_named(line, "step") && is_in(line, "/torch/optim/lbfgs.py")) {
        calls->closure_line = line->line;
    } else if (is_compiler(line)) {
        *calls = (struct calls){0};
    }
}

/* Adds a Python frame to the sighting's hashes. Call this after note_call for the same frame. A
 * call's identity is a hash of the outermost module's frame and of the line numbers from that frame
 * outwards. */
static void hash_call(struct call_sighting *sighting, const struct calls *calls, void *frame,
                      const struct source_line *line) {
    bool is_module = calls->module_count > 0 && calls->modules[calls->module_count - 1] == frame;
    sighting->identity = hash_mix(is_module ? (uint64_t)frame : sighting->identity, line->line);
    sighting->position = hash_mix(sighting->position, line->line);
    sighting->is_in_compiler |= is_compiler(line);
    sighting->is_one_operator &=
        calls->module_count > 0 ? calls->module_count == 1 : is_in(line, "/torch/nn/");
}

/* Updates `place` with one Python frame, going from the innermost to the outermost. `is_innermost`
 * stays true until a frame other than a __torch_function__ wrapper has been seen. */
static void weigh(struct python_place *place, const struct source_line *line, bool *is_innermost) {
    bool is_installed = is_in(line, "-packages/");
    bool is_standard = is_generated(line) ||
                       (!is_installed && (is_in(line, "/lib/python3") || is_in(line, "<frozen ")));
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
    place->trainer = MAX(place->trainer, trainer_of(line));
    *is_innermost = *is_innermost && is_named(line, "__torch_function__");
}

/* Writes the report when the interpreter shuts down. After Ctrl-C, Python ends the process with a
 * signal that runs neither destructors nor memshim's handler, so this is the last chance. */
static void report_at_end(void) {
    has_ended = true;
    if (process_mode() != MODE_OFF) {
        exit_outdate_report();
        exit_refresh_report();
    }
}

/* The pending call, which reads the stack and passes the result to the profile. Python calls this
 * on its main thread, between two bytecodes. */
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
    struct calls calls = {0};
    struct call_sighting sighting = {.is_one_operator = true};
    uint64_t start_ns = process_now_ns();
    objects_begin();
    void *frame = python.PyEval_GetFrame();
    for (int depth = 0; frame != NULL && depth < DEEPEST_FRAME; depth++) {
        struct source_line line = read_line(frame);
        weigh(&place, &line, &is_innermost);
        note_call(&calls, frame, &line);
        hash_call(&sighting, &calls, frame, &line);
        frame = objects_attribute(frame, "f_back");
    }
    place.is_in_module = calls.module_count > 0;
    /* If an interpreter has already shut down, the survey's references belong to that earlier
     * interpreter, and must not be used. */
    if (!has_ended) {
        survey_calls(&calls, &place, &sighting);
    }
    objects_end();
    process_lock();
    struct profile *profile = record_run()->profile;
    if (profile->calls.is_at_gate && !profile_is_studying(profile) &&
        !survey_can_follow_calls(process_now_ns() - start_ns)) {
        profile_give_up_calls(profile);
    }
    profile_see_call(profile, &sighting);
    profile_place_waiting(profile, &place);
    process_unlock();
    return 0;
}

void python_ask(void) {
    if (!__atomic_exchange_n(&is_asked, true, __ATOMIC_ACQ_REL) &&
        python.Py_AddPendingCall(answer, NULL) != 0) {
        __atomic_store_n(&is_asked, false, __ATOMIC_RELEASE);
    }
}

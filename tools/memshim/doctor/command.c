/* memshim doctor: tests memshim's assumptions about the first GPU and its driver, and prints a
 * verdict with a fix for each failure. checks.h lists the checks, and each runs in its own process
 * (child.h). The measured rates are saved as a profile, with which simgpu can simulate this GPU on
 * any machine. */
#include "core/text.h"
#include "simgpu_profiles.h"
#include "tools/doctor/protocol.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/doctor/checks.h"
#include "tools/memshim/doctor/child.h"
#include "tools/memshim/doctor/machine.h"
#include "tools/memshim/doctor/packages.h"
#include "tools/memshim/own_files.h"
#include "tools/memshim/simulate.h"

#include <errno.h>
#include <stdlib.h>

#define JSON_STYLE (JSON_INDENT(2) | JSON_REAL_PRECISION(12))

/* All the checks together get LIMITS_IN_ALL times the time limit of one check, which bounds the run
 * time when many checks hang. */
enum { DEFAULT_LIMIT_SECONDS = 11, LIMITS_IN_ALL = 5, LONGEST_LIMIT_SECONDS = 3600 };

static const char help[] =
    "usage: memshim doctor [--profile FILE] [--json] [--time-limit SECONDS] [--simulate "
    "PROFILE]\n\n"
    "Tests memshim's assumptions about the first GPU and its driver, and measures their speed.\n"
    "The exit status is 0 if memshim can offload on this GPU.\n\n"
    "  --profile FILE        where to save the measurements for --simulate; default "
    "gpu-profile.json\n"
    "  --json                print the findings as JSON, and the text on stderr\n"
    "  --time-limit SECONDS  time limit for each check once CUDA has started; default 11.\n"
    "                        All checks together get five times this limit\n"
    "  --simulate PROFILE    examine a simulated GPU: " SIMGPU_PROFILE_NAMES
    ", or a saved profile\n";

struct doctor {
    const char *simulated, *profile_path;
    bool wants_json;
    double limit_seconds; /* for one check */
    double left_seconds;  /* for all the remaining checks */
    char probe[PATH_MAX];
    FILE *out;
    json_t *values;     /* facts and measurements, by key */
    json_t *results;    /* an array with an object for each check */
    enum stake worst;   /* the highest severity among the checks that failed */
    enum stake untried; /* the highest severity among the checks that were not tried */
};

static bool read_flags(struct doctor *doctor, char **arguments) {
    for (; *arguments != NULL; arguments++) {
        const char *flag = *arguments;
        if (strcmp(flag, "--json") == 0) {
            doctor->wants_json = true;
            continue;
        }
        const char *value = flag_value(&arguments);
        char *end = "";
        if (strcmp(flag, "--simulate") == 0) {
            doctor->simulated = value;
        } else if (strcmp(flag, "--profile") == 0) {
            doctor->profile_path = value;
        } else if (strcmp(flag, "--time-limit") == 0) {
            doctor->limit_seconds = value != NULL ? strtod(value, &end) : 1;
        } else {
            text_say("%s is not a flag of doctor; see `memshim doctor --help`", flag);
            return false;
        }
        if (value == NULL || *end != '\0' ||
            !(doctor->limit_seconds > 0 && doctor->limit_seconds <= LONGEST_LIMIT_SECONDS)) {
            text_say(value == NULL ? "%s needs a value" : "%s takes seconds, up to 3600", flag);
            return false;
        }
    }
    return true;
}

static struct child_result run(struct doctor *doctor, const char *name, bool under_shim) {
    if (doctor->left_seconds <= 0) {
        return (struct child_result){.outcome = OUTCOME_NOT_TRIED,
                                     .detail = "there was no time left for it"};
    }
    struct child_result result =
        child_run(doctor->probe, name, under_shim, MIN(doctor->limit_seconds, doctor->left_seconds),
                  doctor->values);
    doctor->left_seconds = result.never_started ? 0 : doctor->left_seconds - result.seconds;
    return result;
}

static const char *word_for(const struct doctor_check *check, enum outcome outcome) {
    if (outcome == OUTCOME_SKIPPED || outcome == OUTCOME_NOT_TRIED) {
        return outcome == OUTCOME_SKIPPED ? "skipped" : "not tried";
    }
    if (check->stake == STAKE_NONE) {
        return outcome == OUTCOME_PASSED ? "works" : "avoided";
    }
    return outcome == OUTCOME_PASSED ? "ok" : "FAILED";
}

static void run_checks(struct doctor *doctor) {
    bool has_host_pages = true;
    for (size_t i = 0; i < doctor_check_count; i++) {
        const struct doctor_check *check = &doctor_checks[i];
        fprintf(doctor->out, "[%2zu/%zu] %-47s ", i + 1, doctor_check_count, check->title);
        struct child_result result =
            has_host_pages ? run(doctor, check->name, check->under_shim)
                           : (struct child_result){.outcome = OUTCOME_SKIPPED,
                                                   .detail = "it needs host-backed pages"};
        const char *word = word_for(check, result.outcome);
        bool failed = result.outcome == OUTCOME_FAILED && check->stake != STAKE_NONE;
        has_host_pages = has_host_pages && (i > 0 || !failed);
        doctor->worst = failed ? MAX(doctor->worst, check->stake) : doctor->worst;
        if (result.outcome == OUTCOME_NOT_TRIED) {
            doctor->untried = MAX(doctor->untried, check->stake);
        }
        fprintf(doctor->out, "%s%s%s\n", word, result.detail[0] != '\0' ? ": " : "", result.detail);
        json_array_append_new(doctor->results,
                              json_pack("{s:s, s:s, s:s, s:s, s:s?}", "name", check->name, "title",
                                        check->title, "outcome", word, "detail", result.detail,
                                        "mend", failed ? check->fix : NULL));
    }
}

static double value_of(const struct doctor *doctor, const char *key) {
    return json_number_value(json_object_get(doctor->values, key));
}

/* Saves the profile only if every figure was measured, because an incomplete profile could be
 * mistaken for a complete one. */
static void save_profile(const struct doctor *doctor) {
    json_t *figures = json_object();
    const struct simgpu_figure *figure = NULL;
    bool is_whole = true;
    for (size_t i = 0; (figure = simgpu_figure_at(i)) != NULL; i++) {
        is_whole &= json_object_set(figures, figure->name,
                                    json_object_get(doctor->values, figure->name)) == 0;
    }
    bool is_estimate = value_of(doctor, "tflops_is_estimate") != 0;
    json_t *profile =
        json_pack("{s:i, s:O, s:b, s:b, s:o}", PROFILE_VERSION_KEY, PROFILE_VERSION, "card",
                  json_object_get(doctor->values, "card"), "simulated", doctor->simulated != NULL,
                  "tflops_is_estimate", is_estimate, "figures", figures);
    if (is_whole) {
        fprintf(doctor->out,
                "\n%s: copies at %.1f GB/s to the host and %.1f GB/s to the device, or %.0f%% and "
                "%.0f%% of those rates\nwhen both directions are busy. Kernels read host memory at "
                "%.1f GB/s.\nMatmuls run at %.0f TFLOP/s%s.\n",
                doctor->simulated != NULL ? "Modelled" : "Measured",
                value_of(doctor, "to_host_gbps"), value_of(doctor, "to_device_gbps"),
                100 * value_of(doctor, "duplex_share_to_host"),
                100 * value_of(doctor, "duplex_share_to_device"), value_of(doctor, "in_place_gbps"),
                value_of(doctor, "tflops"),
                is_estimate ? ", which is an estimate because cuBLAS is not available" : "");
    }
    if (is_whole && json_dump_file(profile, doctor->profile_path, JSON_STYLE) == 0) {
        fprintf(doctor->out, "To model this card anywhere: memshim run --simulate %s -- COMMAND\n",
                doctor->profile_path);
    } else if (is_whole) {
        text_say("cannot save the profile to %s: %s", doctor->profile_path, strerror(errno));
    }
    json_decref(profile);
}

static const char *conclude(const struct doctor *doctor) {
    static const char *const verdicts[] = {
        [STAKE_NONE] = "memshim can offload on this GPU",
        [STAKE_LIMITS] = "memshim can offload on this GPU, with the limits below",
        [STAKE_OFFLOAD] = "memshim cannot safely offload on this GPU as it is"};
    const char *verdict = doctor->untried == STAKE_OFFLOAD && doctor->worst != STAKE_OFFLOAD
                              ? "it is not known whether memshim can offload on this GPU"
                              : verdicts[doctor->worst];
    fprintf(doctor->out, "\nVerdict%s: %s.\n", doctor->simulated != NULL ? " (simulated)" : "",
            verdict);
    if (doctor->untried != STAKE_NONE) {
        fputs("- Not tried: some checks ran out of time. Run the doctor again when the card is "
              "idle, or\n  with a larger --time-limit.\n",
              doctor->out);
    }
    size_t i = 0;
    const json_t *result = NULL;
    json_array_foreach(doctor->results, i, result) {
        const char *fix = json_string_value(json_object_get(result, "mend"));
        if (fix != NULL) {
            fprintf(doctor->out, "- Failed: %s.\n  %s\n", doctor_checks[i].title, fix);
        }
    }
    return verdict;
}

/* Describes the machine, runs the checks and saves the profile. Returns the verdict's text. */
static const char *examine(struct doctor *doctor) {
    struct child_result facts = run(doctor, "facts", false);
    if (facts.outcome == OUTCOME_NOT_TRIED) {
        doctor->untried = STAKE_OFFLOAD;
        fprintf(doctor->out, "The card was not tried: %s.\n", facts.detail);
        return conclude(doctor);
    }
    if (facts.outcome != OUTCOME_PASSED) {
        doctor->worst = STAKE_OFFLOAD;
        fprintf(doctor->out,
                "No usable GPU was found: %s.\nIf there is one, check that nvidia-smi runs, and in "
                "Docker pass --gpus all.\nWithout one, memshim can model a card: memshim run "
                "--simulate rtx4090 -- python train.py\n",
                facts.detail);
        return "no usable GPU was found";
    }
    machine_describe(doctor->values, doctor->simulated != NULL, doctor->out);
    run_checks(doctor);
    save_profile(doctor);
    return conclude(doctor);
}

int command_doctor(int count, char **arguments) {
    struct doctor doctor = {.profile_path = "gpu-profile.json",
                            .limit_seconds = DEFAULT_LIMIT_SECONDS};
    if (count > 0 && is_help(arguments[0])) {
        fputs(help, stdout);
        return 0;
    }
    char library[PATH_MAX];
    if (!read_flags(&doctor, arguments) || !own_find("doctor/probe", doctor.probe) ||
        !own_find("libmemshim.so", library) || setenv(VARIABLE_LIBRARY, library, 1) != 0 ||
        (doctor.simulated != NULL && !simulate(doctor.simulated))) {
        return EXIT_USAGE;
    }
    /* The GPU is also simulated when the doctor itself runs under `memshim run --simulate`, so the
     * environment decides rather than the flag. */
    doctor.simulated = getenv("SIMGPU_PROFILE");
    doctor.out = doctor.wants_json ? stderr : stdout;
    doctor.left_seconds = LIMITS_IN_ALL * doctor.limit_seconds;
    doctor.values = json_object();
    doctor.results = json_array();
    packages_add_libraries(doctor.values);
    const char *verdict = examine(&doctor);
    bool can_offload = MAX(doctor.worst, doctor.untried) != STAKE_OFFLOAD;
    json_t *findings = json_pack("{s:b, s:s, s:b, s:o, s:o}", "simulated", doctor.simulated != NULL,
                                 "verdict", verdict, "can_offload", can_offload, "machine",
                                 doctor.values, "checks", doctor.results);
    if (doctor.wants_json) {
        json_dumpf(findings, stdout, JSON_STYLE);
        putchar('\n');
    }
    json_decref(findings);
    return !can_offload;
}

/* memshim run: checks the options, sets up the environment, and becomes the program. Since it
 * execs, signals and the exit status are the program's own. */
#include "core/text.h"
#include "simgpu_profiles.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/own_files.h"
#include "tools/memshim/simulate.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static int print_help(void) {
    puts("usage: memshim run [--simulate PROFILE [--compute]] [--OPTION VALUE]... -- COMMAND...\n\n"
         "  --simulate PROFILE  use a simulated GPU: " SIMGPU_PROFILE_NAMES
         ", or a file from `memshim doctor`\n"
         "  --compute           with --simulate, compute PyTorch's real values on the CPU\n\n"
         "Each of these sets the variable of the same name; `memshim options` explains them.\n");
    for (size_t i = 0; i < option_row_count; i++) {
        char flag[FLAG_BYTES];
        option_flag(&option_rows[i], flag);
        printf("  %-18s  %s\n", flag, option_rows[i].accepts);
    }
    return 0;
}

static bool set_flag(const char *flag, const char *value, const char **profile) {
    if (strcmp(flag, "--simulate") == 0) {
        *profile = value;
        return true;
    }
    for (size_t i = 0; i < option_row_count; i++) {
        char name[FLAG_BYTES];
        option_flag(&option_rows[i], name);
        if (strcmp(flag, name) == 0) {
            snprintf(name, sizeof name, OPTION_PREFIX "%s", option_rows[i].name);
            return value == NULL || setenv(name, value, 1) == 0;
        }
    }
    text_say("%s is not a flag of run; see `memshim run --help`", flag);
    return false;
}

/* Returns the command, or NULL after saying what is wrong. */
static char **read_flags(char **arguments, const char **profile, bool *computes) {
    for (; *arguments != NULL && arguments[0][0] == '-' && strcmp(*arguments, "--") != 0;
         arguments++) {
        char *flag = *arguments;
        if (strcmp(flag, "--compute") == 0) {
            *computes = true;
            continue;
        }
        const char *value = flag_value(&arguments);
        if (!set_flag(flag, value, profile)) {
            return NULL;
        }
        if (value == NULL) {
            text_say("%s needs a value", flag);
            return NULL;
        }
    }
    arguments += *arguments != NULL && strcmp(*arguments, "--") == 0;
    if (*arguments == NULL) {
        text_say("run needs a command, as in: memshim run -- python train.py");
        return NULL;
    }
    return arguments;
}

/* Adds the unit B to a bare number, so that the library does not repeat the warning in every
 * process. */
static void add_missing_unit(const char *variable, struct size size) {
    char text[32];
    if (size.lacks_unit) {
        snprintf(text, sizeof text, "%" PRIu64 "B", size.bytes);
        setenv(variable, text, 1);
    }
}

int command_run(int count, char **arguments) {
    static struct options options;
    if (count > 0 && is_help(arguments[0])) {
        return print_help();
    }
    const char *profile = NULL;
    bool computes = false;
    char **command = read_flags(arguments, &profile, &computes);
    if (command != NULL && computes && profile == NULL) {
        text_say("--compute needs a simulated GPU, as in: --simulate rtx4090 --compute");
        return EXIT_USAGE;
    }
    if (computes) {
        setenv("SIMGPU_COMPUTE", "1", 1);
    }
    /* The user's own preloads stay in front. */
    if (command == NULL || options_read(&options, environ) > 0 ||
        !own_add_preload("libmemshim.so") ||
        (profile != NULL && !(simulate(profile) && simulate_add_runtime()))) {
        return EXIT_USAGE;
    }
    add_missing_unit(OPTION_PREFIX "HOST_LIMIT", options.host_limit);
    add_missing_unit(OPTION_PREFIX "HEADROOM", options.headroom);
    /* Unless pip has put the module where Python looks. */
    if (own_exists("python/memshim") && !own_add_folder("PYTHONPATH", "python", false)) {
        return EXIT_USAGE;
    }
    if (profile != NULL && options.log != LOG_QUIET) {
        const char *compute = getenv("SIMGPU_COMPUTE");
        text_say("simulating %s: times are modelled, and %s", profile,
                 compute != NULL && strcmp(compute, "1") == 0 ? "values are computed on the CPU"
                                                              : "GPU code is not executed");
    }
    execvp(command[0], command);
    text_say("cannot run %s: %s", command[0], strerror(errno));
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

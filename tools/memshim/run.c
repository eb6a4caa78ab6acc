/* memshim run: turns its flags into MEMSHIM_ variables, validates the variables, adds libmemshim.so
 * to LD_PRELOAD, and execs the user's program. No wrapper process remains, so the program receives
 * signals directly and its exit status is the command's. */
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
         "Each flag below sets the MEMSHIM_ variable of the same name; `memshim options` explains "
         "them.\n");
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

/* Applies the flags, and returns the arguments that make up the command to run. On a usage error,
 * prints the error and returns NULL. */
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

/* options_read has already warned about a size that has no unit. This function appends the unit B,
 * so that the library does not repeat the warning in every process of the job. */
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
    /* libmemshim.so is appended to LD_PRELOAD, so libraries that the user preloads come first. */
    if (command == NULL || options_read(&options, environ) > 0 ||
        !own_add_preload("libmemshim.so") ||
        (profile != NULL && !(simulate(profile) && simulate_add_runtime()))) {
        return EXIT_USAGE;
    }
    add_missing_unit(OPTION_PREFIX "HOST_LIMIT", options.host_limit);
    add_missing_unit(OPTION_PREFIX "HEADROOM", options.headroom);
    /* Make the Python module importable. In a pip installation the module is not among the
     * command's own files, because it is already on Python's path. */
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

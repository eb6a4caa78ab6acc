/* memshim run: checks the options, sets up the environment, and becomes the program. Since it
 * execs, signals and the exit status are the program's own. */
#include "core/text.h"
#include "simgpu_profiles.h"
#include "tools/memshim/commands.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static int print_help(void) {
    puts("usage: memshim run [--simulate PROFILE] [--OPTION VALUE]... -- COMMAND...\n\n"
         "  --simulate PROFILE  use a simulated GPU: " SIMGPU_PROFILE_NAMES "\n\n"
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
static char **read_flags(char **arguments, const char **profile) {
    for (; *arguments != NULL && arguments[0][0] == '-' && strcmp(*arguments, "--") != 0;
         arguments++) {
        char *flag = *arguments;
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

/* Finds one of our files, which lie beside this program. */
static bool find_own(const char *name, char path[PATH_MAX]) {
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL) {
        text_say("cannot find this program's own path: %s", strerror(errno));
        return false;
    }
    *strrchr(self, '/') = '\0';
    if (snprintf(path, PATH_MAX, "%s/%s", self, name) >= PATH_MAX || access(path, R_OK) != 0) {
        text_say("%s is missing; run make", path);
        return false;
    }
    return true;
}

static bool join(const char *variable, const char *entry, bool first) {
    const char *old = getenv(variable);
    char *joined = NULL;
    if (old == NULL || *old == '\0') {
        return setenv(variable, entry, 1) == 0;
    }
    bool set = asprintf(&joined, "%s:%s", first ? entry : old, first ? old : entry) >= 0 &&
               setenv(variable, joined, 1) == 0;
    free(joined);
    return set;
}

static bool add_folder(const char *variable, const char *name) {
    char path[PATH_MAX];
    return find_own(name, path) && join(variable, path, true);
}

/* The user's own preloads stay in front. LD_PRELOAD cannot hold a space, but the search path can.
 */
static bool add_preload(const char *name) {
    char path[PATH_MAX];
    if (!find_own(name, path)) {
        return false;
    }
    if (strchr(path, ' ') == NULL) {
        return join("LD_PRELOAD", path, false);
    }
    char *file = strrchr(path, '/');
    *file++ = '\0';
    return join("LD_LIBRARY_PATH", path, true) && join("LD_PRELOAD", file, false);
}

/* simgpu names its own bad variables, and then fails cuInit. */
static bool simgpu_accepts_its_variables(void) {
    char path[PATH_MAX];
    void *driver = find_own("simgpu/libcuda.so.1", path) ? dlopen(path, RTLD_NOW) : NULL;
    int (*init)(unsigned) = driver != NULL ? dlsym(driver, "cuInit") : NULL;
    if (init == NULL) {
        text_say("cannot load simgpu: %s", dlerror());
        return false;
    }
    return init(0) != 1; /* CUDA_ERROR_INVALID_VALUE */
}

static bool simulate(const char *profile, const struct options *options) {
    if (simgpu_profile_find(profile) == NULL) {
        text_say("--simulate %s is not a profile; expected one of " SIMGPU_PROFILE_NAMES, profile);
        return false;
    }
    if (setenv("SIMGPU_PROFILE", profile, 1) != 0 || !simgpu_accepts_its_variables() ||
        !add_preload("simgpu/libsimgpu_runtime.so") || !add_folder("LD_LIBRARY_PATH", "simgpu") ||
        !add_folder("PYTHONPATH", "simgpu/python")) {
        return false;
    }
    if (options->log != LOG_QUIET) {
        text_say("simulating %s: times are modelled, GPU code is not executed, and PyTorch's cuDNN "
                 "is off",
                 profile);
    }
    return true;
}

int command_run(int count, char **arguments) {
    static struct options options;
    if (count > 0 && is_help(arguments[0])) {
        return print_help();
    }
    const char *profile = NULL;
    char **command = read_flags(arguments, &profile);
    if (command == NULL || options_read(&options, environ) > 0 || !add_preload("libmemshim.so") ||
        (profile != NULL && !simulate(profile, &options))) {
        return EXIT_USAGE;
    }
    execvp(command[0], command);
    text_say("cannot run %s: %s", command[0], strerror(errno));
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

#include "tools/memshim/simulate.h"
#include "core/text.h"
#include "simgpu_profiles.h"
#include "tools/memshim/json_file.h"
#include "tools/memshim/own_files.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The built-in profile that is selected when the user gives a saved profile. The saved figures then
 * override all of its figures. */
#define BASE_PROFILE "rtx4090"

enum { FIGURES_BYTES = 4096 };

/* Validates a saved profile's figures, and writes them to `text` in the "name=value," form of
 * SIMGPU_FIGURES. The list starts with a default for profiles that record no duplex share. */
static bool list_figures(const char *path, const json_t *figures, char *text) {
    text += sprintf(text, SIMGPU_BOTH_SHARES "=%g,", SIMGPU_OLDEST_SHARE);
    const struct simgpu_figure *figure = NULL;
    for (size_t i = 0; (figure = simgpu_figure_at(i)) != NULL; i++) {
        const json_t *value = json_object_get(figures, figure->name);
        if (value == NULL && figure->is_optional) {
            continue;
        }
        double number = json_number_value(value);
        if (!json_is_number(value) || number < figure->lowest || number > figure->highest) {
            text_say("%s: expected the figure %s, from %g to %g", path, figure->name,
                     figure->lowest, figure->highest);
            return false;
        }
        text += sprintf(text, "%s=%.9g,", figure->name, number);
    }
    return true;
}

/* Passes a saved profile to simgpu through SIMGPU_FIGURES. Figures that the user has already set in
 * that variable are placed last, so they take precedence. */
static bool use_saved(const char *path) {
    json_t *profile = json_file_read(path, "profile", MIB);
    double version = json_number_value(json_object_get(profile, PROFILE_VERSION_KEY));
    const char *own = getenv("SIMGPU_FIGURES");
    char text[FIGURES_BYTES];
    if (version > PROFILE_VERSION) {
        text_say("%s is from a newer memshim; this version reads profiles up to format %d", path,
                 PROFILE_VERSION);
    } else if (profile != NULL && version != PROFILE_VERSION) {
        text_say("%s is not a profile that `memshim doctor` saved", path);
    }
    bool read =
        version == PROFILE_VERSION && list_figures(path, json_object_get(profile, "figures"), text);
    json_decref(profile);
    if (read) {
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s", own != NULL ? own : "");
    }
    return read && setenv("SIMGPU_FIGURES", text, 1) == 0;
}

/* Validates the SIMGPU_ variables by calling simgpu's cuInit in this process. For an invalid
 * variable, simgpu prints an error and returns CUDA_ERROR_INVALID_VALUE. */
static bool simgpu_accepts_its_variables(void) {
    char path[PATH_MAX];
    if (!own_find("simgpu/libcuda.so.1", path)) {
        return false;
    }
    void *driver = dlopen(path, RTLD_NOW);
    int (*init)(unsigned) = driver != NULL ? dlsym(driver, "cuInit") : NULL;
    if (init == NULL) {
        text_say("cannot load simgpu: %s", dlerror());
        return false;
    }
    return init(0) != 1; /* CUDA_ERROR_INVALID_VALUE */
}

bool simulate_add_runtime(void) {
    return own_add_preload("simgpu/libsimgpu_runtime.so") &&
           own_add_preload("simgpu/libncclsim.so");
}

bool simulate(const char *profile) {
    bool is_built_in = simgpu_profile_find(profile) != NULL;
    if (!is_built_in && access(profile, F_OK) != 0) {
        text_say("--simulate %s is not a profile; expected one of " SIMGPU_PROFILE_NAMES
                 ", or a file from `memshim doctor`",
                 profile);
        return false;
    }
    /* With SIMGPU_DATA=0, simulated pinned memory stores no contents and takes no RAM. Ignoring the
     * cgroup's memory limit then lets a large job be simulated in a small container. */
    const char *keeps_data = getenv("SIMGPU_DATA");
    if (keeps_data != NULL && strcmp(keeps_data, "0") == 0) {
        setenv("MEMSHIM_CGROUP", "ignore", 0);
    }
    return (is_built_in || use_saved(profile)) &&
           setenv("SIMGPU_PROFILE", is_built_in ? profile : BASE_PROFILE, 1) == 0 &&
           simgpu_accepts_its_variables() && own_add_folder("LD_LIBRARY_PATH", "simgpu", true) &&
           own_add_folder("PYTHONPATH", "simgpu/python", true);
}

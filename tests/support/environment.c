/* The helpers of gpu.h that need no driver call: configuration, child processes, paths and
 * reports. */
#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void gpu_expect(CUresult result, CUresult expected, const char *call, const char *file, int line) {
    if (result != expected) {
        fprintf(stderr, "%s:%d: %s returned %d, not %d\n", file, line, call, result, expected);
        abort();
    }
}

__attribute__((weak)) void gpu_vet_variables(const char *variables) {
    (void)variables;
}

void gpu_configure(const char *variables) {
    gpu_vet_variables(variables);
    setenv("MEMSHIM_REPORT", "off", 0);
    setenv("MEMSHIM_LOG", "quiet", 0);
    setenv("XDG_CACHE_HOME", build_path("tests/cache"), getenv("TEST_OWN_CACHE") == NULL);
    char text[1024];
    char *rest = text;
    snprintf(text, sizeof text, "%s", variables);
    for (char *name = strsep(&rest, "="); rest != NULL; name = strsep(&rest, "=")) {
        setenv(name, strsep(&rest, " "), 1);
    }
}

uint32_t random_below(uint64_t *state, uint32_t limit) {
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = (*state ^ *state >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return (uint32_t)((bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb) >> 32) % limit;
}

void close_saying(FILE *said, bool shows) {
    if (said != NULL) {
        char line[1024];
        for (rewind(said); shows && fgets(line, sizeof line, said) != NULL;) {
            fputs(line, stderr);
        }
        fclose(said);
    }
}

bool passes_in_child(bool (*run)(void *argument), void *argument, unsigned limit_s) {
    FILE *said = tmpfile();
    fflush(NULL);
    pid_t child = said != NULL ? fork() : -1;
    if (child == 0) {
        dup2(fileno(said), STDERR_FILENO);
        alarm(limit_s);
        exit(!run(argument));
    }
    int status = -1;
    bool passed = child > 0 && waitpid(child, &status, 0) == child && status == 0;
    close_saying(said, !passed);
    return passed;
}

const char *build_path(const char *relative) {
    static _Thread_local char path[2 * PATH_MAX];
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL) {
        abort();
    }
    *strrchr(self, '/') = '\0';
    *strrchr(self, '/') = '\0';
    snprintf(path, sizeof path, "%s/%s", self, relative);
    return path;
}

void gpu_tensor_event(CUdeviceptr address, int64_t size_bytes) {
    static _Thread_local void (*report)(void *, int64_t, size_t, size_t, uint16_t);
    if (report == NULL) {
        report = dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
    }
    if (report != NULL) {
        report((void *)address, size_bytes, 0, 0, 1);
    }
}

void gpu_read_report(char *text, size_t size_bytes) {
    int (*write_report)(const char *) = dlsym(RTLD_DEFAULT, "memshim_write_report");
    char path[] = "/tmp/memshim-report-XXXXXX";
    close(mkstemp(path));
    FILE *file = write_report(path) == 0 ? fopen(path, "re") : NULL;
    unlink(path);
    OK(file != NULL ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND);
    text[fread(text, 1, size_bytes - 1, file)] = '\0';
    fclose(file);
}

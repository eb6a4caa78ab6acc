#include "shim/cuda/probe/kept.h"
#include "shim/process/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Increase TRIALS_VERSION whenever a trial changes, so that old cached results are not used. */
enum { TRIALS_VERSION = 6, LARGEST_FILE_BYTES = 1024 };

static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hash = hash_mix(hash, ((const unsigned char *)bytes)[i]);
    }
    return hash_mix(hash, count);
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    return mix_bytes(hash, text, text != NULL ? strlen(text) : 0);
}

void kept_path(const struct trials *trials, const char *driver, int driver_version,
               char path[PATH_MAX]) {
    static const char *const lines[][2] = {{"/proc/self/status", "CapEff:"},
                                           {"/proc/self/status", "Seccomp:"},
                                           {"/proc/sys/kernel/osrelease", ""},
                                           {"/proc/driver/nvidia/version", ""}};
    struct stat file = {0};
    stat(driver, &file);
    const int64_t numbers[] = {TRIALS_VERSION, driver_version, file.st_size, file.st_mtime};
    uint64_t hash = mix_bytes(mix_text(0, MEMSHIM_VERSION), numbers, sizeof numbers);
    hash = mix_bytes(hash, &trials->card, sizeof trials->card);
    hash = mix_bytes(hash, trials->hosts, trials->host_count * sizeof *trials->hosts);
    for (size_t i = 0; i < COUNT(lines); i++) {
        hash = mix_text(hash, host_read_line(lines[i][0], lines[i][1]).text);
    }
    char name[32];
    snprintf(name, sizeof name, "probes/%016" PRIx64, hash);
    host_cache_path(name, path);
}

/* Returns whether the results are complete and can be cached. A failure to load the copy kernel, as
 * from a missing PTX compiler, is not cached, since the cache key does not cover its cause. */
static bool is_lasting(const struct trials *trials) {
    return trials->outcomes[TRIAL_START] == PASSED && trials->outcomes[TRIAL_KERNEL] != FAILED &&
           memchr(trials->outcomes, CUT_SHORT, TRIALS) == NULL && trials_next(trials) == TRIALS;
}

/* The file has a line for each trial, with its outcome's letter and the driver's error. A last line
 * holds the two measured rates. */
bool kept_read(const char *path, struct trials *trials) {
    static const char letters[] = {UNTRIED, PASSED, FAILED, CRASHED};
    struct trials read = *trials;
    FILE *file = fopen(path, "re");
    int count = 0;
    char line[32];
    for (; file != NULL && count < TRIALS && fgets(line, sizeof line, file) != NULL &&
           memchr(letters, line[0], sizeof letters) != NULL;
         count++) {
        read.outcomes[count] = line[0];
        read.errors[count] = (CUresult)strtol(line + 1, NULL, 10);
    }
    if (file != NULL) {
        char *rest = fgets(line, sizeof line, file);
        read.remap_kib = rest != NULL ? (uint32_t)strtoul(rest, &rest, 10) : 0;
        read.in_place_ns_per_mib = rest != NULL ? (uint32_t)strtoul(rest, NULL, 10) : 0;
        fclose(file);
    }
    bool is_whole = count == TRIALS && is_lasting(&read);
    if (is_whole) {
        *trials = read;
    }
    return is_whole;
}

/* Nothing is written under a small RLIMIT_FSIZE, because exceeding that limit would kill the
 * program with SIGXFSZ. */
bool kept_write(const char *path, const struct trials *trials) {
    struct rlimit limit = {0};
    if (path[0] == '\0' || !is_lasting(trials) || getrlimit(RLIMIT_FSIZE, &limit) != 0 ||
        limit.rlim_cur < LARGEST_FILE_BYTES) {
        unlink(path);
        return false;
    }
    char temporary[PATH_MAX + 32];
    for (const char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        snprintf(temporary, sizeof temporary, "%.*s", (int)(slash - path), path);
        mkdir(temporary, 0700);
    }
    snprintf(temporary, sizeof temporary, "%s.%d", path, getpid());
    FILE *file = fopen(temporary, "wxe");
    for (int trial = 0; file != NULL && trial < TRIALS; trial++) {
        fprintf(file, "%c %d\n", trials->outcomes[trial], trials->errors[trial]);
    }
    if (file != NULL) {
        fprintf(file, "%" PRIu32 " %" PRIu32 "\n", trials->remap_kib, trials->in_place_ns_per_mib);
    }
    bool is_kept = file != NULL && fclose(file) == 0 && rename(temporary, path) == 0;
    if (file != NULL && !is_kept) {
        unlink(temporary);
    }
    return is_kept;
}

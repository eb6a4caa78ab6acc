#include "shim/host.h"
#include "core/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first of these variables that holds a number in range; torchrun's, Open MPI's or Slurm's. */
static int first_number(const char *const names[3], int lowest) {
    for (size_t i = 0; i < 3; i++) {
        const char *text = getenv(names[i]);
        char *end = NULL;
        long value = text != NULL ? strtol(text, &end, 10) : -1;
        if (end != text && value >= lowest && value <= INT_MAX) {
            return (int)value;
        }
    }
    return lowest;
}

int host_rank(void) {
    return first_number((const char *[]){"RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}, 0);
}

int host_world_size(void) {
    return first_number(
        (const char *[]){"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}, 1);
}

static int local_ranks(void) {
    return first_number((const char *[]){"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                         "SLURM_STEP_TASKS_PER_NODE"},
                        1);
}

static uint64_t tightest_above(const char *mount, const char *controller, char *group,
                               const char *file_name) {
    uint64_t tightest = UINT64_MAX;
    for (char *end = group + strlen(group); end != NULL; end = strrchr(group, '/')) {
        *end = '\0';
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s/%s", mount, controller, group, file_name);
        FILE *file = fopen(path, "re");
        char text[32];
        if (file != NULL && fgets(text, sizeof text, file) != NULL && text[0] >= '0' &&
            text[0] <= '9') {
            tightest = MIN(tightest, strtoull(text, NULL, 10));
        }
        if (file != NULL) {
            fclose(file);
        }
    }
    return tightest;
}

uint64_t host_cgroup_bytes(const char *membership, const char *mount) {
    uint64_t tightest = UINT64_MAX;
    FILE *file = fopen(membership, "re");
    char line[PATH_MAX];
    while (file != NULL && fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, "memory:");
        uint64_t bytes =
            strncmp(line, "0::", 3) == 0 ? tightest_above(mount, "", line + 3, "memory.max")
            : version_1 != NULL ? tightest_above(mount, "/memory", version_1 + strlen("memory:"),
                                                 "memory.limit_in_bytes")
                                : UINT64_MAX;
        tightest = MIN(tightest, bytes);
    }
    if (file != NULL) {
        fclose(file);
    }
    return tightest;
}

uint64_t host_ram_bytes(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t host_own_cgroup_bytes(void) {
    return host_cgroup_bytes("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint64_t host_limit_bytes(struct size setting) {
    uint64_t ram_bytes = host_ram_bytes();
    uint64_t cgroup_bytes = host_own_cgroup_bytes();
    uint64_t allowed_bytes = MIN(ram_bytes, cgroup_bytes);
    uint64_t default_bytes = allowed_bytes / 2 / (uint64_t)local_ranks();
    uint64_t limit_bytes = size_resolve(setting, allowed_bytes, default_bytes);
    if (limit_bytes > default_bytes) {
        text_say("MEMSHIM_HOST_LIMIT of %s is above the default of %s; this process may have %s of "
                 "RAM in all",
                 text_size(limit_bytes).text, text_size(default_bytes).text,
                 text_size(allowed_bytes).text);
    }
    return limit_bytes;
}

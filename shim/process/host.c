#include "shim/process/host.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns the value of the first of these environment variables that holds a number of at least
 * `lowest`, or else `lowest`. The names are torchrun's, Open MPI's and Slurm's. */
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

int host_local_ranks(void) {
    return first_number((const char *[]){"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                         "SLURM_STEP_TASKS_PER_NODE"},
                        1);
}

struct host_line host_read_line(const char *path, const char *key) {
    struct host_line found = {""};
    FILE *file = fopen(path, "re");
    for (char line[sizeof found.text]; file != NULL && fgets(line, sizeof line, file) != NULL;) {
        const char *at = strstr(line, key);
        if (at != NULL && (at == line || at[-1] == ' ')) {
            at += strlen(key) + strspn(at + strlen(key), " \t");
            snprintf(found.text, sizeof found.text, "%.*s", (int)strcspn(at, "\n"), at);
            break;
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    return found;
}

static uint64_t read_number(const char *path, const char *key) {
    return strtoull(host_read_line(path, key).text, NULL, 10);
}

uint64_t host_ram_bytes(void) {
    uint64_t bytes = read_number("/proc/meminfo", "MemTotal:") * KIB;
    return bytes != 0 ? bytes : (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* The kernel lists the nodes in a form such as "0-1,4". */
size_t host_nodes(int nodes[HOST_MOST_NODES]) {
    struct host_line list = host_read_line("/proc/self/status", "Mems_allowed_list:");
    size_t count = 0;
    for (char *at = list.text; isdigit((unsigned char)*at); at += *at == ',') {
        long node = strtol(at, &at, 10);
        for (long last = *at == '-' ? strtol(at + 1, &at, 10) : node;
             node <= last && count < HOST_MOST_NODES; node++) {
            nodes[count++] = (int)node;
        }
    }
    return count;
}

uint64_t host_node_bytes(int node) {
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/meminfo", node);
    return read_number(path, "MemTotal:") * KIB;
}

uint64_t host_default_limit_bytes(uint64_t allowed_bytes) {
    return allowed_bytes / 2;
}

/* The names that differ between cgroup versions: the controller's folder, the limit's file, and two
 * keys in memory.stat. */
struct cgroup_names {
    const char *controller, *limit, *anonymous, *shared;
};

/* Lowers `tightest` to the limits of the cgroup at the path `group` and of each of its ancestors.
 * This overwrites `group`. Cgroup version 1 writes "no limit" as a number near 2^63. */
static void tighten(struct host_cgroup *tightest, const char *mount, char *group,
                    struct cgroup_names names) {
    for (char *end = group + strlen(group); end != NULL; end = strrchr(group, '/')) {
        *end = '\0';
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s/%s", mount, names.controller, group, names.limit);
        uint64_t limit_bytes = read_number(path, "");
        if (limit_bytes != 0 && limit_bytes < INT64_MAX / 2) {
            snprintf(path, sizeof path, "%s%s%s/memory.stat", mount, names.controller, group);
            uint64_t used_bytes =
                read_number(path, names.anonymous) + read_number(path, names.shared);
            tightest->limit_bytes = MIN(tightest->limit_bytes, limit_bytes);
            tightest->room_bytes =
                MIN(tightest->room_bytes, saturating_sub(limit_bytes, used_bytes));
        }
    }
}

struct host_cgroup host_cgroup(const char *membership, const char *mount) {
    struct host_cgroup tightest = {UINT64_MAX, UINT64_MAX};
    FILE *file = fopen(membership, "re");
    char line[PATH_MAX];
    while (file != NULL && fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, "memory:");
        if (strncmp(line, "0::", 3) == 0) {
            tighten(&tightest, mount, line + 3,
                    (struct cgroup_names){"", "memory.max", "anon ", "shmem "});
        } else if (version_1 != NULL) {
            tighten(&tightest, mount, version_1 + strlen("memory:"),
                    (struct cgroup_names){"/memory", "memory.limit_in_bytes", "total_rss ",
                                          "total_shmem "});
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    return tightest;
}

struct host_cgroup host_own_cgroup(void) {
    return host_cgroup("/proc/self/cgroup", "/sys/fs/cgroup");
}

void host_cache_path(const char *name, char path[PATH_MAX]) {
    const char *cache = getenv("XDG_CACHE_HOME");
    bool is_named = cache != NULL && cache[0] == '/';
    const char *base = is_named ? cache : getenv("HOME");
    if (base == NULL || base[0] != '/' ||
        snprintf(path, PATH_MAX, "%s%s/memshim/%s", base, is_named ? "" : "/.cache", name) >=
            PATH_MAX) {
        path[0] = '\0';
    }
}

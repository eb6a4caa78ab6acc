/* Reads the SIMGPU_ environment variables into struct config. An invalid variable is reported on
 * stderr and makes cuInit fail. */
#include "sim.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static void reject(struct config *config, const char *name, const char *accepted) {
    fprintf(stderr, "simgpu: %s=%s is not valid; expected %s\n", name, getenv(name), accepted);
    config->valid = false;
}

static const char *value_of(const char *name) {
    const char *text = getenv(name);
    return text != NULL && *text != '\0' ? text : NULL;
}

static uint64_t read_number(struct config *config, const char *name, uint64_t fallback,
                            uint64_t lowest, uint64_t highest) {
    const char *text = value_of(name);
    if (text == NULL) {
        return fallback;
    }
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || errno != 0 || *end != '\0' || value < lowest ||
        value > highest) {
        char accepted[80];
        snprintf(accepted, sizeof accepted, "a whole number from %ju to %ju", (uintmax_t)lowest,
                 (uintmax_t)highest);
        reject(config, name, accepted);
        return fallback;
    }
    return value;
}

static double unit_bytes(const char *unit) {
    static const char prefixes[] = "kmgt";
    if (*unit == '\0' || strcasecmp(unit, "b") == 0) {
        return 1;
    }
    const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
    bool decimal = strcasecmp(unit + 1, "b") == 0;
    if (prefix == NULL || !(decimal || unit[1] == '\0' || strcasecmp(unit + 1, "ib") == 0)) {
        return 0;
    }
    double bytes = 1;
    for (const char *step = prefixes; step <= prefix; step++) {
        bytes *= decimal ? 1000 : 1024;
    }
    return bytes;
}

/* Parses a size such as "768MiB" into bytes. Returns 0 unless the size is from 2 MiB to 4 TiB. */
static uint64_t size_of(const char *text) {
    char *unit = NULL;
    double bytes = strtod(text, &unit);
    bytes *= unit_bytes(unit + strspn(unit, " "));
    return bytes >= 2 * MIB && bytes <= 4096 * GIB ? (uint64_t)bytes : 0;
}

static void read_memory(struct config *config) {
    config->memory_bytes = (uint64_t)(config->profile->memory_gib * GIB);
    const char *text = value_of("SIMGPU_MEMORY");
    if (text != NULL && size_of(text) >= 8 * MIB) {
        config->memory_bytes = size_of(text);
    } else if (text != NULL) {
        reject(config, "SIMGPU_MEMORY", "a size from 8MiB to 4TiB, such as 768MiB");
    }
}

static struct host_node node_of(const char *word) {
    static const char *const conducts[] = {"any", "refuses", "crashes", "hangs"};
    for (unsigned i = 0; i < COUNT(conducts); i++) {
        if (strcmp(word, conducts[i]) == 0) {
            return (struct host_node){i, UINT64_MAX};
        }
    }
    return (struct host_node){NODE_GIVES, size_of(word)};
}

static void read_nodes(struct config *config) {
    char text[256];
    snprintf(text, sizeof text, "%s", value_of("SIMGPU_NODES") ?: "any");
    for (char *rest = text; rest != NULL;) {
        struct host_node node = node_of(strsep(&rest, ","));
        if (node.size_bytes == 0 || config->node_count == MAX_NODES) {
            reject(config, "SIMGPU_NODES",
                   "a comma-separated list of up to 8 nodes, each a size or one of the words any, "
                   "refuses, crashes and hangs");
            return;
        }
        config->nodes[config->node_count++] = node;
    }
}

/* Parses one "name=value" into the profile. Returns the text after it, or NULL if the name or the
 * value is invalid. */
static const char *read_figure(struct simgpu_profile *profile, const char *text) {
    const struct simgpu_figure *figure = NULL;
    for (size_t i = 0; (figure = simgpu_figure_at(i)) != NULL; i++) {
        size_t length = strlen(figure->name);
        if (strncmp(text, figure->name, length) == 0 && text[length] == '=') {
            char *end = NULL;
            locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
            double value = strtod_l(text + length + 1, &end, plain);
            freelocale(plain);
            memcpy((char *)profile + figure->offset, &value, sizeof value);
            if (strcmp(figure->name, SIMGPU_BOTH_SHARES) == 0) {
                profile->duplex_share_to_host = value;
            }
            bool is_valid =
                end > text + length + 1 && value >= figure->lowest && value <= figure->highest;
            return is_valid ? end + (*end == ',') : NULL;
        }
    }
    return NULL;
}

static void read_figures(struct config *config) {
    static struct simgpu_profile custom;
    const char *text = value_of("SIMGPU_FIGURES");
    if (text == NULL) {
        return;
    }
    custom = *config->profile;
    custom.card = "simgpu custom";
    while (text != NULL && *text != '\0') {
        text = read_figure(&custom, text);
    }
    if (text != NULL) {
        config->profile = &custom;
    } else {
        reject(config, "SIMGPU_FIGURES",
               "a list of name=value pairs, such as copy_gbps=12,tflops=70");
    }
}

void config_read(struct config *config) {
    config->valid = true;
    const char *profile = value_of("SIMGPU_PROFILE");
    config->profile = profile == NULL ? NULL : simgpu_profile_find(profile);
    if (config->profile == NULL) {
        if (profile != NULL) {
            reject(config, "SIMGPU_PROFILE", "one of " SIMGPU_PROFILE_NAMES);
        }
        config->profile = simgpu_profile_find("rtx4090");
    }
    read_figures(config);
    read_memory(config);
    read_nodes(config);
    config->cards = (int)read_number(config, "SIMGPU_DEVICES", 1, 0, MAX_DEVICES);
    config->seed = read_number(config, "SIMGPU_SEED", 0, 0, UINT64_MAX);
    config->driver_version = (int)read_number(config, "SIMGPU_DRIVER", 13020, 12000, 13990);
    config->keeps_data = read_number(config, "SIMGPU_DATA", 1, 0, 1) == 1;
    config->computes = read_number(config, "SIMGPU_COMPUTE", 0, 0, 1) == 1;
    if (config->computes && !config->keeps_data) {
        reject(config, "SIMGPU_DATA",
               "1, because --compute (SIMGPU_COMPUTE=1) needs the contents of memory");
    }
    config->digests = read_number(config, "SIMGPU_DIGESTS", DIGESTS_RUN, 0, DIGESTS_ALL_ANSWERED);
    config->remap_drains = read_number(config, "SIMGPU_REMAP_DRAINS", 0, 0, 1) == 1;
    config->tma_reaches_host = read_number(config, "SIMGPU_HOST_TMA", 1, 0, 1) == 1;
    config->peers = read_number(config, "SIMGPU_PEERS", 1, 0, 1) == 1;
    config->optional_flags = read_number(config, "SIMGPU_OPTIONAL_FLAGS", 1, 0, 1) == 1;
    config->pageable_waits = read_number(config, "SIMGPU_PAGEABLE_WAITS", 0, 0, 1) == 1;
    config->start_ms = (unsigned)read_number(config, "SIMGPU_START_MS", 0, 0, 600000);
    config->host_frames = read_number(config, "SIMGPU_HOST_FRAMES", 1, 0, 1) == 1;
}

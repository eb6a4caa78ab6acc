#include "tools/memshim/doctor/machine.h"
#include "core/text.h"
#include "shim/process/host.h"

#include <ctype.h>
#include <string.h>

/* Returns the file's first line, or an empty line if the file cannot be read. */
static struct host_line first_line(const char *path) {
    struct host_line line = host_read_line(path, "");
    text_make_harmless(line.text);
    return line;
}

static struct host_line of_bus(const char *bus, const char *file) {
    char path[256];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%.16s/%s", bus != NULL ? bus : "", file);
    for (char *at = path; *at != '\0'; at++) {
        *at = (char)tolower((unsigned char)*at);
    }
    return first_line(path);
}

/* An idle GPU lowers its PCIe link speed, so the maximum speed is printed beside the current
 * speed. */
static void describe_link(json_t *facts, bool is_simulated, FILE *out) {
    const char *bus = is_simulated ? NULL : json_string_value(json_object_get(facts, "bus"));
    char link[256] = "not known; see the measured rates";
    if (bus != NULL && of_bus(bus, "max_link_speed").text[0] != '\0') {
        snprintf(link, sizeof link, "%.40s x%.4s now, and at most %.40s x%.4s",
                 of_bus(bus, "current_link_speed").text, of_bus(bus, "current_link_width").text,
                 of_bus(bus, "max_link_speed").text, of_bus(bus, "max_link_width").text);
        json_object_set_new(facts, "link", json_string(link));
    }
    fprintf(out, "link     %s\n", link);
}

static double number(const json_t *facts, const char *key) {
    return json_number_value(json_object_get(facts, key));
}

void machine_describe(json_t *facts, bool is_simulated, FILE *out) {
    int version = (int)number(facts, "driver_version");
    struct host_line release =
        is_simulated ? (struct host_line){"simgpu"} : first_line("/sys/module/nvidia/version");
    bool is_wsl = strcasestr(first_line("/proc/sys/kernel/osrelease").text, "microsoft") != NULL;
    uint64_t cgroup_bytes = host_own_cgroup().limit_bytes;
    json_object_set_new(facts, "driver", json_string(release.text));
    json_object_set_new(facts, "ram_bytes", json_integer((json_int_t)host_ram_bytes()));
    json_object_set_new(facts, "cgroup_bytes",
                        cgroup_bytes < host_ram_bytes() ? json_integer((json_int_t)cgroup_bytes)
                                                        : json_null());
    fprintf(out, "driver   %s%sCUDA %d.%d%s\n", release.text,
            release.text[0] != '\0' ? ", for " : "", version / 1000, version % 1000 / 10,
            is_wsl ? ", under WSL2, where memshim is untested" : "");
    fprintf(out, "card     %s: %s, of which %s is free",
            json_string_value(json_object_get(facts, "card")),
            text_size((uint64_t)(number(facts, "memory_gib") * GIB)).text,
            text_size((uint64_t)number(facts, "free_bytes")).text);
    fputs(number(facts, "cards") > 1 ? "; CUDA_VISIBLE_DEVICES picks another\n" : "\n", out);
    describe_link(facts, is_simulated, out);
    fprintf(out, "host     %s of RAM, of which memshim pins at most %s by default\n",
            text_size(host_ram_bytes()).text,
            text_size(host_default_limit_bytes(MIN(host_ram_bytes(), cgroup_bytes))).text);
    if (json_object_get(facts, "cublas") != NULL) {
        fprintf(out, "cuBLAS   %s\n", json_string_value(json_object_get(facts, "cublas")));
    }
    fprintf(out, "cgroup   %s\n\n",
            cgroup_bytes < host_ram_bytes() ? text_size(cgroup_bytes).text
                                            : "no memory limit below the host's RAM");
}

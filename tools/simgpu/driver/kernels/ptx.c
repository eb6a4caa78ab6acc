#include "kernels/ptx.h"
#include "memory/space.h"

#include <stdio.h>

enum { NAME_BYTES = 32, MOST_NAMES = 32 };

/* Registers, parameters (their offsets) and shared variables (their first word), all by name. */
struct machine {
    char names[MOST_NAMES][NAME_BYTES];
    uint64_t values[MOST_NAMES];
    struct simgpu_run *run; /* NULL while the text is only being checked */
    const char *arguments;
};

static uint64_t *variable(struct machine *machine, const char *name) {
    size_t i = 0;
    while (i + 1 < MOST_NAMES && machine->names[i][0] != '\0' &&
           strcmp(machine->names[i], name) != 0) {
        i++;
    }
    snprintf(machine->names[i], NAME_BYTES, "%s", name);
    return &machine->values[i];
}

static uint64_t argument_at(const struct machine *machine, uint64_t offset) {
    uint64_t value = 0;
    if (machine->run != NULL) {
        memcpy(&value, machine->arguments + offset, sizeof value);
    }
    return value;
}

static uint32_t *global_word(struct machine *machine, uint64_t address) {
    static uint32_t unused;
    return machine->run != NULL ? simgpu_touch(machine->run, address, sizeof unused) : &unused;
}

/* Loads land at once, so barriers and the loop that waits on them have nothing to do. */
static bool only_waits(const char *statement) {
    static const char *const starts[] = {".shared", ".reg",  "cvta.param",     "mbarrier.",
                                         "fence.",  "wait:", "add.u32 %tries", "setp.",
                                         "@%",      "ret"};
    for (size_t i = 0; i < COUNT(starts); i++) {
        if (strncmp(statement, starts[i], strlen(starts[i])) == 0) {
            return true;
        }
    }
    return false;
}

#define NAME "%31[%a-z_0-9]"

/* NOLINTBEGIN(cert-err34-c): a wrong number only makes the kernel fault */
static bool execute(struct machine *machine, const char *statement) {
    char a[NAME_BYTES];
    char b[NAME_BYTES];
    unsigned offset = 0;
    if (sscanf(statement, "mov.%*s " NAME ", " NAME, a, b) == 2 ||
        sscanf(statement, "ld.shared.u32 " NAME ", [" NAME, a, b) == 2) {
        uint64_t value = *variable(machine, b);
        *variable(machine, a) = value;
    } else if (sscanf(statement, "ld.param.u64 " NAME ", [" NAME, a, b) == 2) {
        uint64_t value = argument_at(machine, *variable(machine, b));
        *variable(machine, a) = value;
    } else if (sscanf(statement, "cp.async.bulk.tensor.1d.%*s [" NAME "], [" NAME, a, b) == 2) {
        uint64_t address = ~argument_at(machine, *variable(machine, b));
        const struct mapping *mapping = space_find(address);
        bool reaches =
            sim.config.tma_reaches_host || mapping == NULL || mapping->store->location != HOST;
        *variable(machine, a) = *global_word(machine, reaches ? address : 0);
    } else if (sscanf(statement, "st.global.u32 [" NAME "+%u], " NAME, a, &offset, b) == 3) {
        *global_word(machine, *variable(machine, a) + offset) = (uint32_t)*variable(machine, b);
    } else {
        return only_waits(statement);
    }
    return true;
}

static bool interpret(struct machine *machine, const char *text, struct layout *layout) {
    const char *body = strchr(text, '{');
    uint32_t offset = 0;
    size_t index = 0;
    for (const char *at = strstr(text, ".param"); body != NULL && at != NULL && at < body;
         at = strstr(at + 1, ".param")) {
        char name[NAME_BYTES];
        uint32_t size_bytes = 8;
        if (sscanf(at, ".param .u64 " NAME, name) != 1 &&
            sscanf(at, ".param .align 64 .b8 " NAME "[%u]", name, &size_bytes) != 2) {
            return false;
        }
        *variable(machine, name) = offset;
        if (layout != NULL) {
            image_set_parameter(layout, index++, (struct parameter){offset, size_bytes});
        }
        offset += size_bytes;
    }
    for (const char *at = body; at != NULL; at = strchr(at, ';')) {
        at += 1 + strspn(at + 1, " \n");
        if (*at == '}') {
            return true;
        }
        if (!execute(machine, at)) {
            return false;
        }
    }
    return false;
}
/* NOLINTEND(cert-err34-c) */

bool ptx_is_text(const void *image) {
    return strncmp(image, ".version", strlen(".version")) == 0;
}

CUresult ptx_read(struct layout **layouts, const char *text) {
    const char *entry = strstr(text, ".entry");
    char name[NAME_BYTES];
    REQUIRE(entry != NULL && sscanf(entry, ".entry " NAME, name) == 1, CUDA_ERROR_INVALID_PTX);
    if (!interpret(&(struct machine){0}, text, image_add_layout(layouts, name))) {
        image_free(layouts);
        return CUDA_ERROR_INVALID_PTX;
    }
    return CUDA_SUCCESS;
}

void ptx_run(struct simgpu_run *run, const char *text, const char *arguments) {
    interpret(&(struct machine){.run = run, .arguments = arguments}, text, NULL);
}

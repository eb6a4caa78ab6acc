#include "kernels/image.h"

#include <elf.h>
#include <fatbinary_section.h>
#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#define FATBIN_MAGIC 0xba55ed50U

enum {
    ENTRY_CUBIN = 2,
    ENTRY_LZ4 = 0x2000,
    ENTRY_ZSTD = 0x8000,
    RECORD_SIZED = 4,
    RECORD_PARAMETER = 0x17,
    RECORD_LARGE_PARAMETER = 0x45, /* in kernels with more than 4 KB of parameters */
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t size_bytes;
};

struct fatbin_entry {
    uint16_t kind;
    uint16_t version;
    uint32_t header_bytes;
    uint64_t size_bytes;
    uint32_t compressed_bytes;
    uint32_t unused[2];
    uint32_t architecture;
    uint64_t name;
    uint64_t flags;
    uint64_t reserved;
    uint64_t plain_bytes;
};

struct record {
    uint8_t format;
    uint8_t attribute;
    uint16_t size_bytes;
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t packed_size;
};

static int card_architecture(void) {
    return (int)sim.config.profile->major * 10 + (int)sim.config.profile->minor;
}

struct layout *image_add_layout(struct layout **layouts, const char *name) {
    struct layout *layout = sim_alloc(sizeof *layout);
    layout->name = memcpy(sim_alloc(strlen(name) + 1), name, strlen(name));
    layout->architecture = card_architecture();
    HASH_ADD_KEYPTR(hh, *layouts, layout->name, strlen(name), layout);
    return layout;
}

void image_set_parameter(struct layout *layout, size_t index, struct parameter parameter) {
    if (index >= layout->count) {
        layout->count = index + 1;
        layout->parameters = sim_resize(layout->parameters, layout->count * sizeof parameter);
    }
    layout->parameters[index] = parameter;
    layout->total_bytes = MAX(layout->total_bytes, (size_t)parameter.offset + parameter.size_bytes);
}

void image_free(struct layout **layouts) {
    struct layout *layout = *layouts;
    HASH_CLEAR(hh, *layouts);
    while (layout != NULL) {
        struct layout *next = layout->hh.next;
        free(layout->name);
        free(layout->parameters);
        free(layout);
        layout = next;
    }
}

static void read_records(struct layout *layout, const char *bytes, size_t size_bytes) {
    for (size_t at = 0; at + 4 <= size_bytes;) {
        struct record record = {0};
        memcpy(&record, bytes + at, MIN(sizeof record, size_bytes - at));
        at += 4 + (record.format == RECORD_SIZED ? record.size_bytes : 0);
        if (record.attribute == RECORD_PARAMETER) {
            image_set_parameter(layout, record.ordinal,
                                (struct parameter){record.offset, record.packed_size >> 18});
        } else if (record.attribute == RECORD_LARGE_PARAMETER) {
            image_set_parameter(layout, record.ordinal,
                                (struct parameter){record.offset, record.packed_size & 0xffff});
        }
    }
}

static void read_cubin(struct layout **layouts, const char *cubin, int architecture) {
    static const char prefix[] = ".nv.info.";
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin + header->e_shoff);
    size_t count = header->e_shnum != 0 ? header->e_shnum : sections[0].sh_size;
    const char *names = cubin + sections[header->e_shstrndx].sh_offset;
    for (size_t i = 0; i < count; i++) {
        const char *name = names + sections[i].sh_name;
        if (strncmp(name, prefix, sizeof prefix - 1) == 0) {
            struct layout *layout = image_add_layout(layouts, name + sizeof prefix - 1);
            layout->architecture = architecture;
            read_records(layout, cubin + sections[i].sh_offset, sections[i].sh_size);
        }
    }
}

/* Returns the newest cubin that this card can run, or NULL. A cubin runs on cards with the same
 * major version and an equal or higher minor version. */
static const struct fatbin_entry *best_entry(const struct fatbin_header *header) {
    uint32_t card = (uint32_t)card_architecture();
    const struct fatbin_entry *best = NULL;
    const char *at = (const char *)header + header->header_bytes;
    for (const char *end = at + header->size_bytes; at < end;) {
        const struct fatbin_entry *entry = (const struct fatbin_entry *)at;
        if (entry->kind == ENTRY_CUBIN && entry->architecture / 10 == card / 10 &&
            entry->architecture <= card &&
            (best == NULL || entry->architecture >= best->architecture)) {
            best = entry;
        }
        at += entry->header_bytes + entry->size_bytes;
    }
    return best;
}

static CUresult read_fatbin(struct layout **layouts, const struct fatbin_header *header) {
    const struct fatbin_entry *entry = best_entry(header);
    REQUIRE(entry != NULL, CUDA_ERROR_NO_BINARY_FOR_GPU);
    const char *payload = (const char *)entry + entry->header_bytes;
    if ((entry->flags & (ENTRY_LZ4 | ENTRY_ZSTD)) == 0) {
        read_cubin(layouts, payload, (int)entry->architecture);
        return CUDA_SUCCESS;
    }
    char *cubin = sim_resize(NULL, entry->plain_bytes);
    bool whole = entry->flags & ENTRY_ZSTD
                     ? !ZSTD_isError(ZSTD_decompress(cubin, entry->plain_bytes, payload,
                                                     entry->compressed_bytes))
                     : LZ4_decompress_safe(payload, cubin, (int)entry->compressed_bytes,
                                           (int)entry->plain_bytes) > 0;
    if (whole) {
        read_cubin(layouts, cubin, (int)entry->architecture);
    }
    free(cubin);
    return whole ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

static uint32_t magic_of(const void *image) {
    uint32_t magic = 0;
    memcpy(&magic, image, sizeof magic);
    return magic;
}

static bool is_cubin(const void *image) {
    return memcmp(image, ELFMAG, SELFMAG) == 0 && ((const Elf64_Ehdr *)image)->e_machine == EM_CUDA;
}

bool image_is_cuda(const void *image) {
    return magic_of(image) == FATBIN_MAGIC || magic_of(image) == FATBINC_MAGIC || is_cubin(image);
}

CUresult image_read(struct layout **layouts, const void *image) {
    REQUIRE(image_is_cuda(image), CUDA_ERROR_INVALID_IMAGE);
    if (is_cubin(image)) {
        read_cubin(layouts, image, card_architecture());
        return CUDA_SUCCESS;
    }
    if (magic_of(image) == FATBINC_MAGIC) {
        image = ((const __fatBinC_Wrapper_t *)image)->data;
    }
    return read_fatbin(layouts, image);
}

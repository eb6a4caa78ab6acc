/* Reads cubins and shared libraries, which may be damaged: nothing outside the bytes is touched. */
#ifndef MEMSHIM_CORE_KERNELS_ELF_H
#define MEMSHIM_CORE_KERNELS_ELF_H

#include "core/base.h"

#include <elf.h>

struct bytes {
    const char *start; /* NULL for none */
    size_t size;
};

#define FATBIN_MAGIC "\x50\xed\x55\xba"

struct fatbin_header {
    char magic[4];
    uint16_t version, header_bytes;
    uint64_t size_bytes;
};

/* A part of them, or none if that does not lie inside. */
struct bytes bytes_part(struct bytes whole, uint64_t offset, uint64_t size);
/* Copies out what need not be aligned. */
bool bytes_read(struct bytes whole, uint64_t offset, void *out, size_t size);
/* Empty unless it ends inside. */
const char *bytes_string(struct bytes whole, uint64_t offset);

bool elf_is_cubin(struct bytes file);
/* False past the last. */
bool elf_section_at(struct bytes file, size_t index, Elf64_Shdr *section, const char **name);
/* The cubin or fat binary that the bytes begin with, as far as its headers say that it reaches.
 * None if they begin with something else, such as PTX. */
struct bytes elf_measure_image(struct bytes file);
/* The first section whose name starts so. */
struct bytes elf_section(struct bytes file, const char *prefix);

#endif

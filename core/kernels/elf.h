/* Reads ELF files (cubins and shared libraries) and fat binary headers, for the code that examines
 * kernels. A file may be damaged, so every access goes through the bounds-checked `struct bytes`,
 * and nothing outside the given range is read. */
#ifndef MEMSHIM_CORE_KERNELS_ELF_H
#define MEMSHIM_CORE_KERNELS_ELF_H

#include "core/base.h"

#include <elf.h>

/* A range of memory that the struct does not own. */
struct bytes {
    const char *start; /* NULL in a null range, which functions return on failure */
    size_t size;
};

#define FATBIN_MAGIC "\x50\xed\x55\xba"

struct fatbin_header {
    char magic[4];
    uint16_t version, header_bytes;
    uint64_t size_bytes; /* the size of the contents after the header */
};

/* Returns `size` bytes at `offset`, or a null range if they do not lie inside `whole`. */
struct bytes bytes_part(struct bytes whole, uint64_t offset, uint64_t size);
/* Copies `size` bytes from `offset`, which need not be aligned. Returns false if they do not lie
 * inside `whole`. */
bool bytes_read(struct bytes whole, uint64_t offset, void *out, size_t size);
/* Returns the string at `offset`, or "" if the string is not terminated inside `whole`. */
const char *bytes_string(struct bytes whole, uint64_t offset);

bool elf_is_cubin(struct bytes file);
/* Reads the header and the name of section `index`. Returns false if there is no such section or
 * the file is damaged. */
bool elf_section_at(struct bytes file, size_t index, Elf64_Shdr *section, const char **name);
/* Returns the cubin or fat binary at the start of `file`, with the size that its headers give.
 * Returns a null range if `file` begins with anything else, such as PTX. */
struct bytes elf_measure_image(struct bytes file);
/* Returns the contents of the first section whose name starts with `prefix`, or a null range. */
struct bytes elf_section(struct bytes file, const char *prefix);

#endif

#include "core/kernels/elf.h"

#include <string.h>

struct bytes bytes_part(struct bytes whole, uint64_t offset, uint64_t size) {
    return whole.start != NULL && offset <= whole.size && size <= whole.size - offset
               ? (struct bytes){whole.start + offset, size}
               : (struct bytes){0};
}

bool bytes_read(struct bytes whole, uint64_t offset, void *out, size_t size) {
    struct bytes part = bytes_part(whole, offset, size);
    if (part.start != NULL) {
        memcpy(out, part.start, size);
    }
    return part.start != NULL;
}

const char *bytes_string(struct bytes whole, uint64_t offset) {
    return offset < whole.size && memchr(whole.start + offset, '\0', whole.size - offset) != NULL
               ? whole.start + offset
               : "";
}

/* The magic number is checked before the header is copied. The size of an image that the program
 * passes to the driver is not known, and an image that is not ELF may be shorter than a header. */
static bool read_header(struct bytes file, Elf64_Ehdr *header) {
    return file.size >= sizeof *header && strncmp(file.start, ELFMAG, SELFMAG) == 0 &&
           bytes_read(file, 0, header, sizeof *header) && header->e_ident[EI_CLASS] == ELFCLASS64;
}

bool elf_is_cubin(struct bytes file) {
    Elf64_Ehdr header;
    return read_header(file, &header) && header.e_machine == EM_CUDA;
}

static bool read_section(struct bytes file, const Elf64_Ehdr *header, uint64_t index,
                         Elf64_Shdr *section) {
    return header->e_shoff != 0 && header->e_shoff <= file.size &&
           bytes_read(file, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

/* With ELF's extended numbering, a file with very many sections keeps the section count and the
 * index of the section name table in section header 0. */
bool elf_section_at(struct bytes file, size_t index, Elf64_Shdr *section, const char **name) {
    Elf64_Ehdr header;
    Elf64_Shdr first;
    Elf64_Shdr names;
    if (!read_header(file, &header) || !read_section(file, &header, 0, &first) ||
        index >= (header.e_shnum != 0 ? header.e_shnum : first.sh_size) ||
        !read_section(file, &header, index, section) ||
        !read_section(file, &header,
                      header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link,
                      &names)) {
        return false;
    }
    *name = bytes_string(bytes_part(file, names.sh_offset, names.sh_size), section->sh_name);
    return true;
}

struct bytes elf_section(struct bytes file, const char *prefix) {
    Elf64_Shdr section;
    const char *name = NULL;
    for (size_t index = 0; elf_section_at(file, index, &section, &name); index++) {
        if (section.sh_type != SHT_NOBITS && strncmp(name, prefix, strlen(prefix)) == 0) {
            return bytes_part(file, section.sh_offset, section.sh_size);
        }
    }
    return (struct bytes){0};
}

/* A cubin's end is found from its section and program header tables, which come last in the
 * file. */
struct bytes elf_measure_image(struct bytes file) {
    struct fatbin_header fatbin;
    if (file.size >= sizeof fatbin && strncmp(file.start, FATBIN_MAGIC, sizeof fatbin.magic) == 0 &&
        bytes_read(file, 0, &fatbin, sizeof fatbin)) {
        return bytes_part(file, 0, fatbin.header_bytes + fatbin.size_bytes);
    }
    Elf64_Ehdr header;
    if (!read_header(file, &header) || header.e_machine != EM_CUDA) {
        return (struct bytes){0};
    }
    uint64_t end = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
    Elf64_Shdr section;
    const char *name = NULL;
    for (size_t index = 0; elf_section_at(file, index, &section, &name); index++) {
        end = MAX(end, header.e_shoff + (index + 1) * sizeof section);
    }
    return bytes_part(file, 0, end);
}

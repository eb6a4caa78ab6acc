#include "tools/memshim/vet/cubins.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { KIND_CUBIN = 2, PACKED_LZ4 = 0x2000, PACKED_ZSTD = 0x8000, SYMBOL_IS_KERNEL = 0x10 };

/* The header of one entry in a fat binary. */
struct member {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t size_bytes;
    uint32_t packed_bytes, unknown[2], architecture;
    uint64_t name, flags, reserved, unpacked_bytes;
};

struct search {
    int architecture;
    void (*visit)(struct cubin cubin, void *argument);
    void *argument;
};

static bool visit_member(struct search *search, const struct member *member, struct bytes stored) {
    char *unpacked = NULL;
    struct bytes bytes = stored;
    if (member->flags & (PACKED_LZ4 | PACKED_ZSTD)) {
        stored = bytes_part(stored, 0, member->packed_bytes);
        size_t size = member->unpacked_bytes;
        unpacked = stored.start != NULL && MAX(size, stored.size) < INT32_MAX ? malloc(size) : NULL;
        bool is_whole = unpacked != NULL &&
                        (member->flags & PACKED_ZSTD
                             ? ZSTD_decompress(unpacked, size, stored.start, stored.size) == size
                             : LZ4_decompress_safe(stored.start, unpacked, (int)stored.size,
                                                   (int)size) == (int)size);
        bytes = (struct bytes){unpacked, is_whole ? size : 0};
    }
    bool is_cubin = elf_is_cubin(bytes);
    if (is_cubin) {
        search->visit((struct cubin){bytes, (int)member->architecture}, search->argument);
    }
    free(unpacked);
    return is_cubin;
}

static bool next_member(struct bytes members, uint64_t *at, struct member *member,
                        struct bytes *stored) {
    if (!bytes_read(members, *at, member, sizeof *member) ||
        member->header_bytes < sizeof *member) {
        return false;
    }
    *stored = bytes_part(members, *at + member->header_bytes, member->size_bytes);
    *at += member->header_bytes + stored->size;
    return stored->start != NULL;
}

/* A GPU runs the newest cubin that has the GPU's major version and is not newer than the GPU. Two
 * cubins may tie, as sm_90 and sm_90a do, and then both are visited. */
static bool visit_fatbin(struct search *search, struct bytes members) {
    uint32_t card = (uint32_t)search->architecture;
    uint32_t best = 0;
    struct member member;
    struct bytes stored;
    for (uint64_t at = 0; next_member(members, &at, &member, &stored);) {
        if (member.kind == KIND_CUBIN && member.architecture / 10 == card / 10 &&
            member.architecture <= card) {
            best = MAX(best, member.architecture);
        }
    }
    bool is_whole = true;
    for (uint64_t at = 0; next_member(members, &at, &member, &stored);) {
        if (member.kind == KIND_CUBIN && (card == 0 || member.architecture == best)) {
            is_whole &= visit_member(search, &member, stored);
        }
    }
    return is_whole;
}

/* The architecture is the lowest byte of e_flags, or the second byte from ELF ABI version 8 on. */
static int architecture_of(struct bytes cubin) {
    Elf64_Ehdr header = {0};
    bytes_read(cubin, 0, &header, sizeof header);
    return (int)(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
}

static bool visit_file(struct search *search, struct bytes file) {
    if (elf_is_cubin(file)) {
        search->visit((struct cubin){file, architecture_of(file)}, search->argument);
        return true;
    }
    struct bytes section = elf_section(file, ".nv_fatbin");
    file = section.start != NULL ? section : file;
    bool is_whole = true;
    struct fatbin_header fatbin;
    for (uint64_t at = 0; bytes_read(file, at, &fatbin, sizeof fatbin); at = ROUND_UP(at + 1, 8)) {
        if (memcmp(fatbin.magic, FATBIN_MAGIC, sizeof fatbin.magic) == 0) {
            struct bytes members = bytes_part(file, at + fatbin.header_bytes, fatbin.size_bytes);
            is_whole &= members.start != NULL && visit_fatbin(search, members);
            at += saturating_sub(fatbin.header_bytes + members.size, 1);
        } else if (section.start == NULL) {
            break;
        }
    }
    return is_whole;
}

bool cubins_visit(const char *path, int architecture,
                  void (*visit)(struct cubin cubin, void *argument), void *argument) {
    struct search search = {architecture, visit, argument};
    struct stat status = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        text_say("cannot read %s: %s", path, fd < 0 ? strerror(errno) : "it is not a file");
        if (fd >= 0) {
            close(fd);
        }
        return false;
    }
    /* An empty file cannot be mapped, and has no cubins. */
    size_t size_bytes = (size_t)status.st_size;
    void *start = size_bytes > 0 ? mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (start == MAP_FAILED) {
        text_say("cannot read %s: %s", path, strerror(errno));
    }
    close(fd);
    if (start == NULL || start == MAP_FAILED) {
        return start == NULL;
    }
    bool is_whole = visit_file(&search, (struct bytes){start, size_bytes});
    munmap(start, size_bytes);
    if (!is_whole) {
        text_say("%s has GPU code that is damaged, or compressed in an unknown format", path);
    }
    return is_whole;
}

static bool read_symbol(struct bytes cubin, size_t index, Elf64_Sym *symbol, const char **name) {
    bool is_there =
        bytes_read(elf_section(cubin, ".symtab"), index * sizeof *symbol, symbol, sizeof *symbol);
    *name = is_there ? bytes_string(elf_section(cubin, ".strtab"), symbol->st_name) : "";
    return is_there;
}

const char *cubins_next_kernel(struct bytes cubin, size_t *index) {
    Elf64_Sym symbol;
    const char *name = NULL;
    while (read_symbol(cubin, ++*index, &symbol, &name)) {
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & SYMBOL_IS_KERNEL &&
            symbol.st_shndx != SHN_UNDEF) {
            return name;
        }
    }
    return NULL;
}

int64_t cubins_assert_offset(struct bytes cubin) {
    for (int has_addend = 0; has_addend < 2; has_addend++) {
        struct bytes table =
            elf_section(cubin, has_addend ? ".rela.nv.constant4" : ".rel.nv.constant4");
        Elf64_Rel relocation;
        Elf64_Sym symbol;
        const char *name = NULL;
        for (uint64_t at = 0; bytes_read(table, at, &relocation, sizeof relocation);
             at += has_addend ? sizeof(Elf64_Rela) : sizeof relocation) {
            if (read_symbol(cubin, ELF64_R_SYM(relocation.r_info), &symbol, &name) &&
                strcmp(name, "__assertfail") == 0) {
                return (int64_t)(relocation.r_offset & INT32_MAX);
            }
        }
    }
    return -1;
}

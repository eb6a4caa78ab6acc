#include "shim/lookup/links.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Iterates over a library's ELF program headers. */
#define FOR_EACH_PART(item, library)                    \
    for (const Elf64_Phdr *item = (library)->dlpi_phdr; \
         (item) < (library)->dlpi_phdr + (library)->dlpi_phnum; (item)++)

/* The tables that a library's dynamic section points to. */
struct tables {
    const Elf64_Sym *symbols;
    const char *strings;
    const Elf64_Rela *relocations[2]; /* [0] is DT_RELA, for data; [1] is DT_JMPREL, for calls */
    size_t relocation_bytes[2];
    /* The number of relative relocations at the start of DT_RELA. They name no symbol. */
    size_t relative_count;
    bool needs_driver;
};

struct walk {
    bool (*is_wanted)(const char *name);
    void (*visit)(const struct import *import, void *argument);
    void *argument;
    struct link_cursor from, to;
    size_t index;
    const void *code;
};

/* Returns whether `address` is in one of the library's segments of this type. */
static bool holds(const struct dl_phdr_info *library, const void *address, Elf64_Word type) {
    FOR_EACH_PART (part, library) {
        if (part->p_type == type &&
            (uint64_t)address - library->dlpi_addr - part->p_vaddr < part->p_memsz) {
            return true;
        }
    }
    return false;
}

/* Returns the run-time address for a pointer in the dynamic section. The loader has usually added
 * the library's base address already, but not in a few objects such as the vDSO. */
static const void *address_in(const struct dl_phdr_info *library, Elf64_Addr address) {
    return (const void *)(address < library->dlpi_addr ? address + library->dlpi_addr : address);
}

static struct tables read_tables(const struct dl_phdr_info *library) {
    static const Elf64_Dyn none = {DT_NULL};
    const Elf64_Dyn *dynamic = &none;
    FOR_EACH_PART (part, library) {
        if (part->p_type == PT_DYNAMIC) {
            dynamic = (const Elf64_Dyn *)(library->dlpi_addr + part->p_vaddr);
        }
    }
    struct tables tables = {0};
    for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        const void *address = address_in(library, entry->d_un.d_ptr);
        if (entry->d_tag == DT_SYMTAB) {
            tables.symbols = address;
        } else if (entry->d_tag == DT_STRTAB) {
            tables.strings = address;
        } else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL) {
            tables.relocations[entry->d_tag == DT_JMPREL] = address;
        } else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ) {
            tables.relocation_bytes[entry->d_tag == DT_PLTRELSZ] = entry->d_un.d_val;
        } else if (entry->d_tag == DT_RELACOUNT) {
            tables.relative_count = entry->d_un.d_val;
        }
    }
    for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL && tables.strings != NULL;
         entry++) {
        tables.needs_driver |= entry->d_tag == DT_NEEDED &&
                               strncmp(tables.strings + entry->d_un.d_val, "libcuda.so", 10) == 0;
    }
    return tables;
}

/* Visits the library's wanted imports. Returns false if another thread has mapped the library but
 * has not relocated it yet. A slot then still holds NULL, or an address that lacks the library's
 * base. */
static bool visit_imports(const struct walk *walk, const struct dl_phdr_info *library) {
    const struct tables tables = read_tables(library);
    for (size_t table = 0; table < 2 && tables.symbols != NULL && tables.strings != NULL; table++) {
        for (size_t i = table == 0 ? tables.relative_count : 0;
             tables.relocations[table] != NULL &&
             i < tables.relocation_bytes[table] / sizeof(Elf64_Rela);
             i++) {
            const Elf64_Rela *relocation = &tables.relocations[table][i];
            const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
            struct import import = {library, tables.strings + symbol->st_name,
                                    (void **)(library->dlpi_addr + relocation->r_offset),
                                    .needs_driver = tables.needs_driver};
            if (symbol->st_shndx != SHN_UNDEF || !walk->is_wanted(import.name)) {
                continue;
            }
            const void *target = __atomic_load_n(import.slot, __ATOMIC_RELAXED);
            if (library->dlpi_addr != 0 && ELF64_ST_BIND(symbol->st_info) != STB_WEAK &&
                (target == NULL || holds(library, (char *)target + library->dlpi_addr, PT_LOAD))) {
                return false;
            }
            import.is_lazy = table == 1 && holds(library, target, PT_LOAD);
            walk->visit(&import, walk->argument);
        }
    }
    return true;
}

/* The dl_iterate_phdr callback of links_visit_new. Libraries are listed in load order, so the new
 * libraries come last. After an unload the old count means nothing, and every library is
 * visited. */
static int visit_if_new(struct dl_phdr_info *library, size_t size, void *argument) {
    (void)size;
    struct walk *walk = argument;
    if (library->dlpi_adds == walk->from.loads) {
        return 1;
    }
    size_t known = library->dlpi_subs == walk->from.unloads ? walk->from.count : 0;
    if (walk->index >= known && !visit_imports(walk, library)) {
        walk->to.loads = 0;
        return 1;
    }
    walk->to = (struct link_cursor){library->dlpi_adds, library->dlpi_subs, ++walk->index};
    return 0;
}

struct link_cursor links_visit_new(struct link_cursor cursor, bool (*is_wanted)(const char *name),
                                   void (*visit)(const struct import *import, void *argument),
                                   void *argument) {
    struct walk walk = {is_wanted, visit, argument, .from = cursor, .to = cursor};
    dl_iterate_phdr(visit_if_new, &walk);
    return walk.to;
}

static int visit_if_holder(struct dl_phdr_info *library, size_t size, void *argument) {
    (void)size;
    const struct walk *walk = argument;
    return holds(library, walk->code, PT_LOAD) && visit_imports(walk, library);
}

void links_visit_library(const void *code, bool (*is_wanted)(const char *name),
                         void (*visit)(const struct import *import, void *argument),
                         void *argument) {
    dl_iterate_phdr(visit_if_holder, &(struct walk){is_wanted, visit, argument, .code = code});
}

bool links_has_text(const struct dl_phdr_info *library, const char *text) {
    FOR_EACH_PART (part, library) {
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((const void *)(library->dlpi_addr + part->p_vaddr), part->p_filesz, text,
                   strlen(text)) != NULL) {
            return true;
        }
    }
    return false;
}

void links_bind_lazy(const struct import *import, void *function) {
    __atomic_store_n(import->slot, function, __ATOMIC_RELAXED);
}

struct search {
    const void *address;
    size_t order;
    struct library found;
    bool is_read_only; /* the address is in a RELRO page */
    char *path;        /* if not NULL, receives the library's path; PATH_MAX bytes */
};

static int match(struct dl_phdr_info *library, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    search->order++;
    if (!holds(library, search->address, PT_LOAD)) {
        return 0;
    }
    search->found.order = search->order;
    if (search->path != NULL) {
        snprintf(search->path, PATH_MAX, "%s", library->dlpi_name);
    }
    snprintf(search->found.name, sizeof search->found.name, "%s", basename(library->dlpi_name));
    uint64_t last_byte = (uint64_t)search->address | ((uint64_t)getpagesize() - 1);
    search->is_read_only = holds(library, (const void *)last_byte, PT_GNU_RELRO);
    return 1;
}

/* This avoids dladdr, which would also search the library's symbols. PyTorch's libraries have tens
 * of thousands of symbols. */
struct library links_library_of(const void *code) {
    struct search search = {.address = code};
    dl_iterate_phdr(match, &search);
    return search.found;
}

static int match_name(struct dl_phdr_info *library, size_t size, void *prefix) {
    (void)size;
    return strncmp(basename(library->dlpi_name), prefix, strlen(prefix)) == 0;
}

bool links_is_loaded(const char *prefix) {
    return dl_iterate_phdr(match_name, (void *)prefix) != 0;
}

void *links_hold(const char *path) {
    void *handle = dlopen(path[0] != '\0' ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    dlerror();
    return handle;
}

void *links_hold_library_of(const void *code) {
    char path[PATH_MAX];
    struct search search = {.address = code, .path = path};
    return dl_iterate_phdr(match, &search) != 0 ? links_hold(path) : NULL;
}

bool links_redirect(void **slot, void *function) {
    static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
    struct search search = {.address = slot};
    dl_iterate_phdr(match, &search);
    size_t page_bytes = (size_t)getpagesize();
    void *page = (void *)((uint64_t)slot & ~(page_bytes - 1));
    pthread_mutex_lock(&writing);
    bool is_writable =
        search.found.order != 0 &&
        (!search.is_read_only || mprotect(page, page_bytes, PROT_READ | PROT_WRITE) == 0);
    if (is_writable) {
        __atomic_store_n(slot, function, __ATOMIC_RELEASE);
    }
    if (is_writable && search.is_read_only) {
        mprotect(page, page_bytes, PROT_READ);
    }
    pthread_mutex_unlock(&writing);
    return is_writable;
}

#include "shim/hooks/imports.h"
#include "core/text.h"
#include "shim/hooks/wrappers.h"
#include "shim/process/process.h"

#include <ctype.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

enum { MOST_SUSPECTS = 32 };

struct search {
    unsigned long long loads;
    size_t count;
    char names[MOST_SUSPECTS][96];
};

static unsigned long long loads_checked;

struct tables {
    const Elf64_Sym *symbols;
    const char *strings;
    const Elf64_Rela *relocations[2];
    size_t relocation_bytes[2];
    bool needs_driver;
};

/* The loader relocates these entries in place, except in a few objects such as the vDSO. */
static const void *address_in(const struct dl_phdr_info *object, Elf64_Addr address) {
    return (const void *)(address < object->dlpi_addr ? address + object->dlpi_addr : address);
}

static struct tables read_tables(const struct dl_phdr_info *object, const Elf64_Dyn *dynamic) {
    struct tables tables = {0};
    for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        const void *address = address_in(object, entry->d_un.d_ptr);
        if (entry->d_tag == DT_SYMTAB) {
            tables.symbols = address;
        } else if (entry->d_tag == DT_STRTAB) {
            tables.strings = address;
        } else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL) {
            tables.relocations[entry->d_tag == DT_JMPREL] = address;
        } else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ) {
            tables.relocation_bytes[entry->d_tag == DT_PLTRELSZ] = entry->d_un.d_val;
        }
    }
    for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL && tables.strings != NULL;
         entry++) {
        tables.needs_driver |= entry->d_tag == DT_NEEDED &&
                               strncmp(tables.strings + entry->d_un.d_val, "libcuda.so", 10) == 0;
    }
    return tables;
}

static void collect_suspects(struct search *search, struct tables tables) {
    for (size_t table = 0; table < 2 && tables.needs_driver && tables.symbols != NULL; table++) {
        for (size_t i = 0; tables.relocations[table] != NULL &&
                           i < tables.relocation_bytes[table] / sizeof(Elf64_Rela);
             i++) {
            const Elf64_Sym *symbol =
                &tables.symbols[ELF64_R_SYM(tables.relocations[table][i].r_info)];
            const char *name = tables.strings + symbol->st_name;
            if (symbol->st_shndx == SHN_UNDEF && strncmp(name, "cu", 2) == 0 &&
                isupper((unsigned char)name[2]) && !wrappers_know(name) &&
                search->count < MOST_SUSPECTS) {
                snprintf(search->names[search->count++], sizeof search->names[0], "%s", name);
            }
        }
    }
}

static int visit(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    search->loads = object->dlpi_adds;
    if (search->loads == __atomic_load_n(&loads_checked, __ATOMIC_RELAXED)) {
        return 1;
    }
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC) {
            collect_suspects(
                search, read_tables(object, (const Elf64_Dyn *)(object->dlpi_addr +
                                                                object->dlpi_phdr[i].p_vaddr)));
        }
    }
    return 0;
}

void imports_check(void) {
    struct search search;
    search.count = 0;
    if (!process_manages()) {
        return;
    }
    dl_iterate_phdr(visit, &search);
    for (size_t i = 0; i < search.count; i++) {
        if (driver_is_in_library(driver_find_next(search.names[i], "libcuda.so.1"), "libcuda.so")) {
            process_lock();
            if (pager_go_blind(process.pager)) {
                text_say(
                    "the program links to %s, which this version does not know; no page will move",
                    search.names[i]);
            }
            process_unlock();
        }
    }
    __atomic_store_n(&loads_checked, search.loads, __ATOMIC_RELAXED);
}

/* Checks memshim's built-in list of bounded kernels (core/kernels/families.c) against PyTorch's
 * machine code. `make audit-kernels` and `make audit-versions` run this program.
 *
 * audit ARCHITECTURE LIBRARY [NAMES]: fails if a listed kernel in LIBRARY may access memory that
 * its parameters do not point into, unless exceptions.c excuses the kernel. NAMES is a file with
 * one kernel name on each line, which restricts the audit to those kernels. A kernel that adds a
 * loaded index to a pointer passes, because PyTorch checks its indices.
 *
 * audit --names ARCHITECTURE LIBRARY: prints each kernel, and whether it is listed. Comparing the
 * output for two PyTorch releases shows which kernels were renamed. */
#include "core/kernels/names.h"
#include "core/kernels/vetted.h"
#include "tools/audit/exceptions.h"
#include "tools/memshim/vet/audit.h"
#include "tools/memshim/vet/cubins.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool add_names(struct audit *audit, const char *path) {
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        perror(path);
        return false;
    }
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (vetted_is_listed(line)) {
            audit_finding(audit, line);
        }
    }
    free(line);
    return fclose(file) == 0;
}

static void print_names(struct cubin cubin, void *unused) {
    (void)unused;
    const char *name = NULL;
    for (size_t symbol = 0; (name = cubins_next_kernel(cubin.bytes, &symbol)) != NULL;) {
        printf("%s\t%s\t%s\n", vetted_is_listed(name) ? "listed" : "unlisted",
               names_shorten(name).text, name);
    }
}

int main(int count, char **arguments) {
    if (count == 4 && strcmp(arguments[1], "--names") == 0) {
        return !cubins_visit(arguments[3], (int)strtol(arguments[2], NULL, 10), print_names, NULL);
    }
    if (count < 3 || count > 4) {
        fputs("usage: audit ARCHITECTURE LIBRARY [NAMES]\n"
              "       audit --names ARCHITECTURE LIBRARY\n",
              stderr);
        return 2;
    }
    struct audit audit = {.architecture = (int)strtol(arguments[1], NULL, 10),
                          .wants = count == 3 ? vetted_is_listed : NULL};
    bool has_run =
        (count == 3 || add_names(&audit, arguments[3])) && audit_file(&audit, arguments[2]);
    size_t totals[REACH_BOUNDED + 1] = {0};
    size_t excused = 0;
    for (struct finding *finding = audit.findings; finding != NULL; finding = finding->hh.next) {
        bool escapes = finding->architecture != 0 && finding->verdict.reach == REACH_UNBOUNDED;
        bool is_excused = escapes && exceptions_excuse(finding->name, finding->verdict.reason);
        excused += is_excused;
        totals[finding->verdict.reach] += finding->architecture != 0 && !is_excused;
        if (escapes && !is_excused) {
            printf("%s %s\n    %s\n", names_shorten(finding->name).text, finding->verdict.reason,
                   finding->name);
        }
    }
    printf("sm_%d: %zu bounded, %zu indexed, %zu excused, %zu escape\n", audit.architecture,
           totals[REACH_BOUNDED], totals[REACH_INDEXED], excused, totals[REACH_UNBOUNDED]);
    audit_free(&audit);
    return !has_run || totals[REACH_UNBOUNDED] > 0 || totals[REACH_BOUNDED] == 0;
}

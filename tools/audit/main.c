/* audit ARCHITECTURE LIBRARY [NAMES]: fails if a listed kernel of PyTorch's reaches memory that its
 * parameters do not point into. NAMES is a file with the only kernels to look at, one a line.
 *
 * PyTorch checks its indices, so a kernel that loads one passes. */
#include "core/kernels/names.h"
#include "core/kernels/vetted.h"
#include "tools/audit/exceptions.h"
#include "tools/memshim/vet/audit.h"

#include <inttypes.h>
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

static uint64_t after(uint64_t words, unsigned distance) {
    return words << distance | words >> (64 - distance);
}

/* The shim takes the first of a reduction's tensors to be only read, and all but the first of the
 * other kinds'. Where the analysis lost track of which word is which, there is nothing to compare.
 */
static void check_writes(struct finding *finding) {
    struct verdict *verdict = &finding->verdict;
    enum operands operands = vetted_operands(finding->name);
    uint64_t used = verdict->used_words;
    uint64_t inputs =
        operands == OPERANDS_OUTPUT_FIRST                                  ? ~word_bit(0)
        : operands == OPERANDS_IN_ARRAY || operands == OPERANDS_IN_CLOSURE ? after(used, 1)
        : operands == OPERANDS_IN_REDUCTION ? ~(after(used, 1) | after(used, 2) | after(used, 3))
                                            : 0;
    if (verdict->reach != REACH_UNBOUNDED && verdict->used_words != EVERY_WORD &&
        (verdict->surely_written_words & inputs) != 0) {
        verdict->reach = REACH_UNBOUNDED;
        snprintf(verdict->reason, sizeof verdict->reason,
                 "writes an input: words %#" PRIx64 " of %#" PRIx64, verdict->surely_written_words,
                 verdict->used_words);
    }
}

int main(int count, char **arguments) {
    if (count < 3 || count > 4) {
        fputs("usage: audit ARCHITECTURE LIBRARY [NAMES]\n", stderr);
        return 2;
    }
    struct audit audit = {.architecture = (int)strtol(arguments[1], NULL, 10),
                          .wants = count == 3 ? vetted_is_listed : NULL};
    bool has_run =
        (count == 3 || add_names(&audit, arguments[3])) && audit_file(&audit, arguments[2]);
    size_t totals[REACH_BOUNDED + 1] = {0};
    size_t excused = 0;
    for (struct finding *finding = audit.findings; finding != NULL; finding = finding->hh.next) {
        check_writes(finding);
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

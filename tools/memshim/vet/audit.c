#include "tools/memshim/vet/audit.h"

#include "core/kernels/disassembler.h"
#include "core/text.h"
#include "tools/memshim/vet/cubins.h"
#include "tools/memshim/vet/sass.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECTION_MARK ".text."

enum { SYMBOLS_BYTES = 100000 };

struct finding *audit_finding(struct audit *audit, const char *name) {
    struct finding *finding = NULL;
    HASH_FIND_STR(audit->findings, name, finding);
    if (finding == NULL) {
        finding = sass_resize(NULL, 1, sizeof *finding + strlen(name) + 1);
        *finding = (struct finding){0};
        memcpy(finding->name, name, strlen(name) + 1);
        HASH_ADD_STR(audit->findings, name, finding);
    }
    return finding;
}

/* Analyses one cubin's code for a kernel, and merges the result into the kernel's finding. */
static void conclude(struct finding *finding, struct sass_code *code, struct sass_target target) {
    struct verdict verdict = sass_judge(code, target);
    verdict.index_bytes = MAX(verdict.index_bytes, finding->verdict.index_bytes);
    finding->verdict.index_bytes = verdict.index_bytes;
    if (finding->architecture == 0 || verdict.reach < finding->verdict.reach) {
        finding->verdict = verdict;
        finding->architecture = MAX(target.architecture, 1);
    }
    finding->may_wait |= sass_may_wait(code);
}

/* Parses nvdisasm's output, in which each kernel is in a section named .text.NAME, and analyses the
 * kernels that have a finding. Returns the number of kernels analysed. */
static size_t read_listing(struct audit *audit, FILE *listing, struct sass_target target) {
    struct finding *finding = NULL;
    struct sass_code code = {0};
    char *line = NULL;
    size_t capacity = 0;
    size_t count = 0;
    for (bool has_line = true; has_line;) {
        has_line = getline(&line, &capacity, listing) > 0;
        const char *start = has_line ? line + strspn(line, " \t") : "";
        if (has_line && strncmp(start, ".section\t", strlen(".section\t")) != 0) {
            sass_add_line(&code, line);
            continue;
        }
        if (finding != NULL) {
            conclude(finding, &code, target);
            count++;
        }
        sass_free(&code);
        const char *name = strstr(start, SECTION_MARK);
        finding = NULL;
        if (name != NULL) {
            name += strlen(SECTION_MARK);
            HASH_FIND(hh, audit->findings, name, strcspn(name, ","), finding);
        }
    }
    free(line);
    return count;
}

/* Runs nvdisasm on the kernels whose symbol indices are listed in `symbols`, and analyses the
 * output. nvdisasm needs a file name, so the cubin is passed as a memfd on its standard input,
 * under the name /dev/stdin. Returns the number of kernels analysed, or 0 if nvdisasm fails. */
static size_t disassemble(struct audit *audit, struct cubin cubin, char *symbols) {
    int input = memfd_create("cubin", MFD_CLOEXEC);
    int output[2] = {-1, -1};
    char *arguments[] = {audit->disassembler, "-c", "-fun", symbols, "/dev/stdin", NULL};
    pid_t child = 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool has_started =
        input >= 0 &&
        write(input, cubin.bytes.start, cubin.bytes.size) == (ssize_t)cubin.bytes.size &&
        pipe2(output, O_CLOEXEC) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) == 0 &&
        posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(input);
    close(output[1]);
    FILE *listing = fdopen(output[0], "r");
    size_t count = listing != NULL
                       ? read_listing(audit, listing,
                                      (struct sass_target){cubin.architecture,
                                                           cubins_assert_offset(cubin.bytes)})
                       : 0;
    if (listing != NULL) {
        fclose(listing);
    }
    int status = -1;
    return has_started && waitpid(child, &status, 0) == child && status == 0 ? count : 0;
}

static bool find_disassembler(struct audit *audit) {
    disassembler_is_beside(audit->path, audit->disassembler);
    if (disassembler_find(audit->disassembler)) {
        return true;
    }
    const char *named = getenv("NVDISASM");
    text_say("nvdisasm was not found%s%s. " DISASSEMBLER_ADVICE, named != NULL ? " at " : "",
             named ?: "");
    return false;
}

static void audit_cubin(struct cubin cubin, void *argument) {
    struct audit *audit = argument;
    static char symbols[SYMBOLS_BYTES];
    size_t length = 0;
    size_t count = 0;
    const char *name = NULL;
    for (size_t index = 0;
         !audit->has_failed && (name = cubins_next_kernel(cubin.bytes, &index)) != NULL;) {
        struct finding *finding = NULL;
        HASH_FIND_STR(audit->findings, name, finding);
        if (finding == NULL && audit->wants != NULL && audit->wants(name)) {
            finding = audit_finding(audit, name);
        }
        if (finding != NULL && cubin.architecture < OLDEST_ARCHITECTURE) {
            conclude(finding, &(struct sass_code){0},
                     (struct sass_target){cubin.architecture, NONE});
        } else if (finding != NULL && ++count < sizeof symbols / 12) {
            length += (size_t)sprintf(symbols + length, "%s%zu", length > 0 ? "," : "", index);
        }
    }
    if (count > 0 && audit->disassembler[0] == '\0' && !find_disassembler(audit)) {
        audit->has_failed = true;
    } else if (count > 0 && disassemble(audit, cubin, symbols) != count) {
        text_say("%s could not disassemble code for sm_%d", audit->disassembler,
                 cubin.architecture);
        audit->has_failed = true;
    }
}

bool audit_file(struct audit *audit, const char *path) {
    audit->path = path;
    return cubins_visit(path, audit->architecture, audit_cubin, audit) && !audit->has_failed;
}

void audit_free(struct audit *audit) {
    struct finding *finding = audit->findings;
    HASH_CLEAR(hh, audit->findings);
    while (finding != NULL) {
        struct finding *next = finding->hh.next;
        free(finding);
        finding = next;
    }
}

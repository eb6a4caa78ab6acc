#include "shim/frameworks/kernels/settings.h"

#include "core/kernels/verdict.h"
#include "core/text.h"
#include "shim/process/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *vetted;

static void read_vetted(void) {
    vetted = process.options.vetted;
    if (vetted[0] != '@') {
        return;
    }
    static char *text;
    FILE *file = fopen(vetted + 1, "re");
    if (file == NULL || (getdelim(&text, &(size_t){0}, '\0', file) < 0 && ferror(file))) {
        text_say("cannot read %s, which MEMSHIM_VETTED names: %s", vetted + 1, strerror(errno));
    }
    vetted = file != NULL && ftell(file) > 0 && text != NULL ? text : "";
    if (file != NULL) {
        fclose(file);
    }
}

const char *settings_vetted(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_vetted);
    return vetted;
}

uint32_t settings_reach_bytes(const char *kernel_name) {
    const char *entries = settings_vetted();
    size_t length = strlen(kernel_name);
    uint64_t most = 0;
    for (const char *at = entries; (at = strstr(at, REACH_MARK)) != NULL; at++) {
        if ((size_t)(at - entries) >= length && strncmp(at - length, kernel_name, length) == 0) {
            most = MAX(most, strtoull(at + strlen(REACH_MARK), NULL, 10));
        }
    }
    return (uint32_t)MIN(most, INT32_MAX);
}

#include "shim/frameworks/settings.h"

#include "core/text.h"
#include "shim/process/process.h"

#include <errno.h>
#include <stdio.h>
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

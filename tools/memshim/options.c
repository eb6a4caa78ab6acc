/* memshim options: prints the table of MEMSHIM_ variables from core/options, either as plain text
 * or as Markdown. The Markdown is the source of docs/options.md and of the man page's list of
 * variables. */
#include "core/text.h"
#include "tools/memshim/commands.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void option_flag(const struct option_row *row, char flag[FLAG_BYTES]) {
    snprintf(flag, FLAG_BYTES, "--%s", row->name);
    for (; *flag != '\0'; flag++) {
        *flag = (char)(*flag == '_' ? '-' : tolower((unsigned char)*flag));
    }
}

static void print_plain(const struct option_row *row, const char *flag) {
    char name[FLAG_BYTES];
    snprintf(name, sizeof name, OPTION_PREFIX "%s", row->name);
    printf("%s, %s\n    %s\n    Accepts: %s\n    Default: %s\n", name, flag, row->meaning,
           row->accepts, row->fallback[0] != '\0' ? row->fallback : "none");
    if (getenv(name) != NULL) {
        printf("    Now: %s\n", getenv(name));
    }
    putchar('\n');
}

int command_options(int count, char **arguments) {
    bool markdown = count == 1 && strcmp(arguments[0], "--markdown") == 0;
    if (count == 1 && is_help(arguments[0])) {
        puts("usage: memshim options [--markdown]\n\nLists each MEMSHIM_ environment variable with "
             "its flag, accepted values and default.");
        return 0;
    }
    if (count > 0 && !markdown) {
        text_say("options takes only --markdown");
        return EXIT_USAGE;
    }
    if (markdown) {
        puts("| Variable | Flag | Default | Accepts | Meaning |\n|---|---|---|---|---|");
    }
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        char flag[FLAG_BYTES];
        option_flag(row, flag);
        if (markdown) {
            printf("| `" OPTION_PREFIX "%s` | `%s` | %s | %s | %s |\n", row->name, flag,
                   row->fallback, row->accepts, row->meaning);
        } else {
            print_plain(row, flag);
        }
    }
    return 0;
}

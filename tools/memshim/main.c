/* The memshim command. */
#include "core/text.h"
#include "tools/memshim/commands.h"

#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: memshim COMMAND [--help]\n"
    "\n"
    "  run        run a program under the shim, on a real or a simulated GPU\n"
    "  options    list the MEMSHIM_ variables\n"
    "  --version  print the version\n";

bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

int main(int count, char **arguments) {
    if (count < 2) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (strcmp(arguments[1], "run") == 0) {
        return command_run(count - 2, arguments + 2);
    }
    if (strcmp(arguments[1], "options") == 0) {
        return command_options(count - 2, arguments + 2);
    }
    if (strcmp(arguments[1], "--version") == 0 || is_help(arguments[1])) {
        fputs(is_help(arguments[1]) ? usage : "memshim " MEMSHIM_VERSION "\n", stdout);
        return 0;
    }
    text_say("'%s' is not a command; expected run or options", arguments[1]);
    return EXIT_USAGE;
}

/* The memshim command. */
#include "core/text.h"
#include "tools/memshim/commands.h"

#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: memshim COMMAND [--help]\n"
    "\n"
    "  run        run a program under the shim, on a real or a simulated GPU\n"
    "  plan       work out a job's memory under each ZeRO stage, without running it\n"
    "  options    list the MEMSHIM_ variables\n"
    "  --version  print the version\n";

bool is_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

const char *flag_value(char ***cursor) {
    char *equals = strchr(**cursor, '=');
    if (equals != NULL) {
        *equals = '\0';
        return equals + 1;
    }
    return (*cursor)[1] != NULL && strcmp((*cursor)[1], "--") != 0 ? *++*cursor : NULL;
}

int main(int count, char **arguments) {
    if (count < 2) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (strcmp(arguments[1], "run") == 0) {
        return command_run(count - 2, arguments + 2);
    }
    if (strcmp(arguments[1], "plan") == 0) {
        return command_plan(count - 2, arguments + 2);
    }
    if (strcmp(arguments[1], "options") == 0) {
        return command_options(count - 2, arguments + 2);
    }
    if (strcmp(arguments[1], "--version") == 0 || is_help(arguments[1])) {
        fputs(is_help(arguments[1]) ? usage : "memshim " MEMSHIM_VERSION "\n", stdout);
        return 0;
    }
    text_say("'%s' is not a command; expected run, plan or options", arguments[1]);
    return EXIT_USAGE;
}

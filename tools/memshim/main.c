/* The entry point of the `memshim` command, which dispatches to the subcommands in commands.h.
 *
 * tools/packaging/manual generates the man page and the shell completion by parsing the output of
 * --help, both here and in each subcommand. The help must therefore keep the layout that
 * CONTRIBUTING.md describes. */
#include "core/text.h"
#include "tools/memshim/commands.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int count, char **arguments);
    const char *meaning;
} commands[] = {
    {"run", command_run, "run a program under memshim, on a real or a simulated GPU"},
    {"top", command_top, "watch your running jobs"},
    {"report", command_report, "show a run's report, as text or as an HTML page"},
    {"diff", command_diff, "compare the reports of two runs"},
    {"plan", command_plan,
     "estimate a job's memory and what would be offloaded, without running the job"},
    {"doctor", command_doctor,
     "check that this GPU and driver can offload, and measure their speed"},
    {"vet", command_vet, "prove from machine code which kernels can safely run while pages move"},
    {"path", command_path, "print the path of libmemshim.so"},
    {"options", command_options, "list the MEMSHIM_ environment variables"},
};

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

static void print_usage(FILE *file) {
    fputs("usage: memshim COMMAND [--help]\n\n", file);
    for (size_t i = 0; i < COUNT(commands); i++) {
        fprintf(file, "  %-10s %s\n", commands[i].name, commands[i].meaning);
    }
    fputs("  --version  print the version\n", file);
}

static int dispatch(int count, char **arguments) {
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (strcmp(arguments[0], commands[i].name) == 0) {
            return commands[i].run(count - 1, arguments + 1);
        }
    }
    if (is_help(arguments[0])) {
        print_usage(stdout);
    } else if (strcmp(arguments[0], "--version") == 0) {
        puts("memshim " MEMSHIM_VERSION);
    } else {
        text_say("'%s' is not a command; see `memshim --help`", arguments[0]);
        return EXIT_USAGE;
    }
    return 0;
}

int main(int count, char **arguments) {
    if (count < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(count - 1, arguments + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        text_say("cannot write the output: %s", strerror(errno));
        return MAX(status, 1);
    }
    return status;
}

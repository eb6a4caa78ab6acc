/* The subcommands of the `memshim` command, and the argument parsing that they share.
 *
 * main.c calls each command_ function with the NULL-terminated arguments that follow the
 * subcommand's name. The function returns the exit status of the process. */
#ifndef MEMSHIM_TOOL_COMMANDS_H
#define MEMSHIM_TOOL_COMMANDS_H

#include "core/options/options.h"

enum { EXIT_USAGE = 2, FLAG_BYTES = 64 };

int command_run(int count, char **arguments);
int command_report(int count, char **arguments);
int command_diff(int count, char **arguments);
int command_top(int count, char **arguments);
int command_plan(int count, char **arguments);
int command_doctor(int count, char **arguments);
int command_vet(int count, char **arguments);
int command_path(int count, char **arguments);
int command_options(int count, char **arguments);

/* Writes the command-line flag that corresponds to an option. For example, DEVICE_LIMIT becomes
 * --device-limit. */
void option_flag(const struct option_row *row, char flag[FLAG_BYTES]);
/* Returns whether the argument is --help or -h. */
bool is_help(const char *argument);
/* Returns the value of the flag that `*cursor` points to, or NULL if the flag has no value. For
 * "--flag=value", the '=' is overwritten to terminate the flag's name. For "--flag value", the
 * cursor advances to the value. The separator "--" is never taken as a value. */
const char *flag_value(char ***cursor);

#endif

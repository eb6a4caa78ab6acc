/* The subcommands. Each takes the arguments after its own name and returns the exit status. */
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

/* DEVICE_LIMIT becomes --device-limit. */
void option_flag(const struct option_row *row, char flag[FLAG_BYTES]);
bool is_help(const char *argument);
/* The value of the flag at the cursor, after its = or in the next argument, or NULL. It cuts the
 * flag at the =, and leaves the cursor on the last argument that it used. */
const char *flag_value(char ***cursor);

#endif

/* Prints the description of the machine at the top of `memshim doctor`'s output: the driver, the
 * GPU, the PCIe link and the host's memory. */
#ifndef MEMSHIM_TOOL_DOCTOR_MACHINE_H
#define MEMSHIM_TOOL_DOCTOR_MACHINE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* `facts` holds the output of the probe's "facts" check. Adds to it what Linux reports in /proc and
 * /sys, and prints the description to `out`. */
void machine_describe(json_t *facts, bool is_simulated, FILE *out);

#endif

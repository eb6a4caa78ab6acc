/* The doctor's account of the machine, from the probe's facts and from the kernel. */
#ifndef MEMSHIM_TOOL_DOCTOR_MACHINE_H
#define MEMSHIM_TOOL_DOCTOR_MACHINE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Adds what the kernel knows to `facts`, and prints all of it. */
void machine_describe(json_t *facts, bool is_simulated, FILE *out);

#endif

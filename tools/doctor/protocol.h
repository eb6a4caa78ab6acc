/* How `memshim doctor` and its probe talk. The command runs `probe NAME` for each check, and never
 * loads the driver itself, so a check that crashes or hangs costs only that check.
 *
 * The probe prints lines of "key=value", and its exit status is the outcome. */
#ifndef MEMSHIM_DOCTOR_PROTOCOL_H
#define MEMSHIM_DOCTOR_PROTOCOL_H

/* The key under which a probe says why it failed or was skipped. */
#define KEY_DETAIL "detail"

/* The line that a probe prints once CUDA has started, from which its check is timed. */
#define LINE_STARTED "started=1\n"
/* And before it starts another process, which will print that line in its turn. */
#define LINE_RESTARTING "started=0\n"
/* The variable that holds the path of libmemshim.so, whose own probe chooses the frames. */
#define VARIABLE_LIBRARY "DOCTOR_LIBRARY"

enum { PROBE_PASSED = 0, PROBE_FAILED = 1, PROBE_UNSURE = 75, PROBE_SKIPPED = 77 };

#endif

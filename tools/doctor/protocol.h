/* The protocol between `memshim doctor` (tools/memshim/doctor) and its probe program
 * (tools/doctor). The doctor runs `probe NAME` for each check and never loads NVIDIA's driver
 * itself, so a crash or a hang affects only one check.
 *
 * The probe prints lines of the form "key=value", and reports the outcome in its exit status. */
#ifndef MEMSHIM_DOCTOR_PROTOCOL_H
#define MEMSHIM_DOCTOR_PROTOCOL_H

/* The key under which a probe says why it failed or was skipped. */
#define KEY_DETAIL "detail"

/* The probe prints this line once CUDA is initialised. The check's time limit counts from then. */
#define LINE_STARTED "started=1\n"
/* The probe prints this line before it starts a second probe process. The check's timer pauses
 * until the second process prints LINE_STARTED. */
#define LINE_RESTARTING "started=0\n"
/* The environment variable that holds the path of libmemshim.so. The doctor's probe runs the
 * library's own start-up probe (shim/cuda/probe/probe.h) to choose the same kinds of device and
 * host memory that the library would use. */
#define VARIABLE_LIBRARY "DOCTOR_LIBRARY"

/* The probe's exit statuses. PROBE_UNSURE means that the check could not reach a conclusion, and
 * PROBE_SKIPPED that the check does not apply to this machine. */
enum { PROBE_PASSED = 0, PROBE_FAILED = 1, PROBE_UNSURE = 75, PROBE_SKIPPED = 77 };

#endif

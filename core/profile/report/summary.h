/* The few lines that go to stderr. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_SUMMARY_H
#define MEMSHIM_CORE_PROFILE_REPORT_SUMMARY_H

#include "core/profile/analysis/run.h"

/* `path` is where the report went, or NULL. */
void summary_say(const struct run *run, const char *path);
void summary_say_shortage(const struct run *run);

#endif

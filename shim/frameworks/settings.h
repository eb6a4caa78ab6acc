#ifndef MEMSHIM_SHIM_FRAMEWORKS_SETTINGS_H
#define MEMSHIM_SHIM_FRAMEWORKS_SETTINGS_H

/* MEMSHIM_VETTED, with the file that it names after an @ read in. Call it without the lock. */
const char *settings_vetted(void);

#endif

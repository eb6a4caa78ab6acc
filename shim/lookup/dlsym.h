/* The hook on dlsym, through which runtimes and libraries find the driver. */
#ifndef MEMSHIM_SHIM_LOOKUP_DLSYM_H
#define MEMSHIM_SHIM_LOOKUP_DLSYM_H

typedef void *dlsym_function(void *handle, const char *name);

dlsym_function *dlsym_real(void);

#endif

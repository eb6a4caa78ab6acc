/* A preloaded library that makes the driver hang in one call and crash in another. */
#include <signal.h>
#include <unistd.h>

#pragma GCC visibility push(default)
int cuMemExportToShareableHandle(void) {
    return pause();
}

int cuGraphLaunch(void) {
    return raise(SIGKILL);
}
#pragma GCC visibility pop

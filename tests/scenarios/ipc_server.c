/* The thread that answers IPC importers, under a shortage of descriptors and with silent clients.
 */
#include "tests/scenarios/scenario.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static CUipcMemHandle handle;

static void set_up(void) {
    gpu_start(SMALL);
    OK(cuIpcGetMemHandle(&handle, gpu_filled(PAGE, 5)));
}

TestSuite(ipc_server, .init = set_up);

/* The handle has the name of this process's socket after its magic. */
static void connect_to_server(int client) {
    uint64_t id = 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(&id, handle.reserved + 8, sizeof id);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "memshim-%016" PRIx64, id);
    cr_assert_eq(connect(client, (struct sockaddr *)&address, sizeof address), 0);
}

static void expect_answers(void) {
    CUdeviceptr shared = 0;
    OK(cuIpcOpenMemHandle_v2(&shared, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    cr_assert(gpu_holds(shared, PAGE, 5));
}

Test(ipc_server, silent_clients_hold_nobody_up) {
    for (int i = 0; i < 100; i++) {
        connect_to_server(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    }
    expect_answers();
}

Test(ipc_server, it_outlives_a_shortage_of_descriptors) {
    int client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), 0);
    connect_to_server(client);
    usleep(200000);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    expect_answers();
}

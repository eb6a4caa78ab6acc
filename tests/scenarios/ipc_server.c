/* Tests of the shim's thread that serves processes which import IPC handles, and of how long a
 * shared buffer stays on the device. */
#include "tests/scenarios/scenario.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { TICKET_BYTES = 56 };

static CUipcMemHandle handle;
static CUdeviceptr exported;

static void set_up(void) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    exported = gpu_filled(PAGE, 5);
    OK(cuIpcGetMemHandle(&handle, exported));
}

TestSuite(ipc_server, .init = set_up);

/* Connects to this process's IPC server. The handle is a `struct ticket` (shim/cuda/ipc/export.h),
 * in which the socket's id follows the 8-byte magic. */
static bool connect_to_server(int client) {
    uint64_t id = 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(&id, handle.reserved + 8, sizeof id);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "memshim-%016" PRIx64, id);
    return connect(client, (struct sockaddr *)&address, sizeof address) == 0;
}

static void expect_answers(void) {
    CUdeviceptr shared = 0;
    OK(cuIpcOpenMemHandle_v2(&shared, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    cr_assert(gpu_holds(shared, PAGE, 5));
}

Test(ipc_server, silent_clients_hold_nobody_up) {
    for (int i = 0; i < 100; i++) {
        cr_assert(connect_to_server(socket(AF_UNIX, SOCK_SEQPACKET, 0)));
    }
    expect_answers();
}

/* The test lowers RLIMIT_NOFILE to the lowest free descriptor number. A lower limit would make the
 * driver's own poll() fail, and every later driver call with it. */
Test(ipc_server, it_outlives_a_shortage_of_descriptors) {
    int client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    int lowest_free = dup(client);
    close(lowest_free);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free, usual.rlim_max}), 0);
    cr_assert(connect_to_server(client));
    usleep(200000);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    expect_answers();
}

static bool can_leave_the_device(CUdeviceptr buffer) {
    push_everything_out();
    return link_bytes_to_use(buffer, PAGE) > 0;
}

static CUdeviceptr open_handle(void) {
    CUdeviceptr shared = 0;
    OK(cuIpcOpenMemHandle_v2(&shared, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return shared;
}

static bool comes_to_leave_the_device(CUdeviceptr buffer) {
    for (int tenths = 0; tenths < 400; tenths++) {
        CUdeviceptr other = push_everything_out();
        if (link_bytes_to_use(buffer, PAGE) > 0) {
            return true;
        }
        OK(cuMemFree_v2(other));
        usleep(100000);
    }
    return false;
}

Test(ipc_server, a_buffer_stays_until_it_is_closed_and_comes_back_if_it_is_opened_again) {
    cr_assert_not(can_leave_the_device(exported));
    CUdeviceptr shared = open_handle();
    cr_assert_not(can_leave_the_device(exported));
    OK(cuIpcCloseMemHandle(shared));
    cr_assert(comes_to_leave_the_device(exported));
    OK(gpu_add(VETTED_MIX, exported, PAGE, 1, NULL));
    push_everything_out();
    shared = open_handle();
    OK(gpu_add(MIX, shared, PAGE, 1, NULL));
    cr_assert(gpu_holds(exported, PAGE, 7));
    cr_assert_not(can_leave_the_device(exported));
}

/* Forks a child that requests the buffer's pages as an importer would. The child exits when
 * `to_child` is closed. */
static void start_importer(int *to_child) {
    int ends[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t child = fork();
    char byte = 0;
    if (child == 0) {
        int client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        close(ends[0]);
        _exit(!(connect_to_server(client) && write(client, &handle, TICKET_BYTES) > 0 &&
                read(client, &byte, 1) == 1 && write(ends[1], &byte, 1) == 1 &&
                read(ends[1], &byte, 1) == 0));
    }
    close(ends[1]);
    cr_assert_eq(read(ends[0], &byte, 1), 1);
    *to_child = ends[0];
}

Test(ipc_server, it_stays_for_the_last_importer_and_may_move_once_that_has_died) {
    int to_child = -1;
    start_importer(&to_child);
    OK(cuIpcCloseMemHandle(open_handle()));
    cr_assert_not(can_leave_the_device(exported));
    close(to_child);
    cr_assert(comes_to_leave_the_device(exported));
}

Test(ipc_server, it_stays_for_a_handle_that_has_not_been_opened_yet) {
    CUdeviceptr shared = open_handle();
    OK(cuIpcGetMemHandle(&handle, exported));
    OK(cuIpcCloseMemHandle(shared));
    cr_assert_not(can_leave_the_device(exported));
}

#include "shim/cuda/export.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { TIMEOUT_S = 20 };

struct server {
    int listener;
    struct {
        uint64_t socket_id, secret;
    } keys;
};

static struct server *serving;

/* In the abstract namespace, so that nothing is left behind. */
static struct sockaddr_un address_of(uint64_t socket_id) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "memshim-%016" PRIx64, socket_id);
    return address;
}

static bool trusts(int connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct timeval timeout = {.tv_sec = TIMEOUT_S};
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid() &&
           setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
           setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0;
}

struct parcel {
    char byte;
    struct iovec vector;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static struct msghdr *wrap(struct parcel *parcel) {
    *parcel = (struct parcel){.vector = {&parcel->byte, 1},
                              .message = {.msg_iov = &parcel->vector,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control}};
    return &parcel->message;
}

static bool send_page(int connection, const struct ticket *ticket, uint32_t index) {
    int fd = -1;
    process_lock();
    struct allocation_facts allocation;
    struct frame_handle frame;
    if (pager_find_allocation(process.pager, ticket->start, &allocation) &&
        allocation.id == ticket->allocation_id && allocation.is_pinned) {
        uint64_t page_bytes = pager_device_facts(process.pager, allocation.device).page_bytes;
        uint64_t address = allocation.start / page_bytes * page_bytes + index * page_bytes;
        if (address < allocation.end && pager_frame_at(process.pager, address, &frame) &&
            REAL(cuMemExportToShareableHandle)(
                &fd, frame.id, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0) != CUDA_SUCCESS) {
            fd = -1;
        }
    }
    process_unlock();
    if (fd < 0) {
        return false;
    }
    struct parcel parcel;
    struct msghdr *message = wrap(&parcel);
    struct cmsghdr *header = (struct cmsghdr *)parcel.control;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    bool sent = sendmsg(connection, message, MSG_NOSIGNAL) == 1;
    close(fd);
    return sent;
}

static void *serve(void *argument) {
    const struct server *server = argument;
    for (;;) {
        int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 && errno != EINTR && errno != ECONNABORTED) {
            return NULL;
        }
        struct ticket ticket;
        if (connection >= 0 && trusts(connection) &&
            recv(connection, &ticket, sizeof ticket, 0) == sizeof ticket &&
            ticket.secret == server->keys.secret) {
            for (uint32_t index = 0;
                 index < ticket.page_count && send_page(connection, &ticket, index); index++) {
            }
        }
        if (connection >= 0) {
            close(connection);
        }
    }
}

/* The thread takes no signals, which are the program's. */
static bool start_server(struct server *server, pthread_t *running) {
    if (getrandom(&server->keys, sizeof server->keys, 0) != sizeof server->keys) {
        return false;
    }
    struct sockaddr_un address = address_of(server->keys.socket_id);
    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = server->listener >= 0 &&
                   bind(server->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(server->listener, SOMAXCONN) == 0 &&
                   pthread_create(running, NULL, serve, server) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started && server->listener >= 0) {
        close(server->listener);
    }
    return started;
}

/* Making a thread takes the loader's lock. Of two that start at once, the later stops again. */
static const struct server *find_server(void) {
    struct server *found = __atomic_load_n(&serving, __ATOMIC_ACQUIRE);
    struct server *server = found == NULL ? malloc(sizeof *server) : NULL;
    pthread_t running;
    if (server != NULL && start_server(server, &running)) {
        if (__atomic_compare_exchange_n(&serving, &found, server, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
            pthread_detach(running);
            return server;
        }
        shutdown(server->listener, SHUT_RDWR);
        pthread_join(running, NULL);
        close(server->listener);
    }
    free(server);
    return found;
}

bool export_issue(const struct allocation_facts *allocation, uint64_t page_bytes,
                  struct ticket *ticket) {
    const struct server *server = find_server();
    if (server == NULL) {
        return false;
    }
    memset(ticket, 0, sizeof *ticket);
    memcpy(ticket->magic, TICKET_MAGIC, sizeof ticket->magic);
    ticket->socket_id = server->keys.socket_id;
    ticket->secret = server->keys.secret;
    ticket->start = allocation->start;
    ticket->allocation_id = allocation->id;
    ticket->page_bytes = page_bytes;
    ticket->page_count =
        (uint32_t)((allocation->end - 1) / page_bytes - allocation->start / page_bytes + 1);
    return true;
}

int export_connect(const struct ticket *ticket) {
    struct sockaddr_un address = address_of(ticket->socket_id);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection >= 0 &&
        (connect(connection, (struct sockaddr *)&address, sizeof address) != 0 ||
         !trusts(connection) ||
         send(connection, ticket, sizeof *ticket, MSG_NOSIGNAL) != sizeof *ticket)) {
        close(connection);
        return -1;
    }
    return connection;
}

int export_receive_page(int connection) {
    struct parcel parcel;
    struct msghdr *message = wrap(&parcel);
    ssize_t received = 0;
    while ((received = recvmsg(connection, message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) {
    }
    const struct cmsghdr *header = received == 1 ? CMSG_FIRSTHDR(message) : NULL;
    int fd = -1;
    if (header != NULL && header->cmsg_type == SCM_RIGHTS) {
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    }
    return fd;
}

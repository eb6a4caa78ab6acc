#include "shim/cuda/ipc/export.h"
#include "shim/cuda/ipc/loans.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* When the table of clients is full, the client that has gone longest without progress is
 * dropped. */
enum { TIMEOUT_S = 20, MOST_CLIENTS = 64, RETRY_MS = 20, RETURN_MS = 100 };

struct client {
    int connection;
    pid_t pid;
    bool has_ticket;
    bool must_retry; /* The next page could not be sent, for lack of a file descriptor. */
    uint32_t pages_sent;
    /* The time at which the client connected or last made progress. */
    uint64_t progress_ns;
    struct ticket ticket;
};

struct server {
    int listener;
    bool must_retry; /* The last accept failed, usually for lack of a file descriptor. */
    size_t client_count;
    struct client clients[MOST_CLIENTS];
    struct {
        uint64_t socket_id, secret;
    } keys;
};

static struct server *serving;

/* The socket is in Linux's abstract namespace, so it leaves no file behind. */
static struct sockaddr_un address_of(uint64_t socket_id) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "memshim-%016" PRIx64, socket_id);
    return address;
}

/* Returns whether the peer runs as the same user. If so, it also sets the socket's timeouts. */
static bool trusts(int connection, struct ucred *peer) {
    socklen_t size = sizeof *peer;
    struct timeval timeout = {.tv_sec = TIMEOUT_S};
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0 &&
           peer->uid == geteuid() &&
           setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
           setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0;
}

/* A message of one byte that carries one file descriptor (SCM_RIGHTS). */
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

/* Exports the frame of the allocation's page number `index` as a file descriptor. Returns false if
 * the ticket is no longer valid. Sets `*fd` to -1 if no descriptor was made. */
static bool export_page(const struct ticket *ticket, uint32_t index, int *fd) {
    process_lock();
    struct allocation_facts allocation;
    struct frame_handle frame;
    bool is_good = pager_find_allocation(process.pager, ticket->start, &allocation) &&
                   allocation.id == ticket->allocation_id;
    if (is_good) {
        uint64_t page_bytes = pager_device_facts(process.pager, allocation.device).page_bytes;
        uint64_t address = allocation.start / page_bytes * page_bytes + index * page_bytes;
        is_good = address < allocation.end && allocation.is_locked &&
                  pager_frame_at(process.pager, address, &frame);
    }
    if (!is_good ||
        REAL(cuMemExportToShareableHandle)(fd, frame.id, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                           0) != CUDA_SUCCESS) {
        *fd = -1;
    }
    process_unlock();
    return is_good;
}

/* Sends the descriptor and then closes it, even on failure. Returns 0 or an errno value. */
static int send_descriptor(int connection, int fd) {
    struct parcel parcel;
    struct msghdr *message = wrap(&parcel);
    struct cmsghdr *header = (struct cmsghdr *)parcel.control;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    int error = sendmsg(connection, message, MSG_NOSIGNAL) == 1 ? 0 : errno;
    close(fd);
    return error;
}

/* Serves the client as far as is possible without blocking. Returns false once the connection
 * should be closed. */
static bool serve_client(const struct server *server, struct client *client) {
    if (!client->has_ticket) {
        ssize_t received = recv(client->connection, &client->ticket, sizeof client->ticket, 0);
        if (received != sizeof client->ticket || client->ticket.secret != server->keys.secret) {
            return received < 0 && errno == EAGAIN;
        }
        if (client->ticket.is_returned) {
            loans_close(client->pid, &client->ticket);
            return false;
        }
        if (!loans_open(client->pid, &client->ticket)) {
            return false;
        }
        client->has_ticket = true;
        client->progress_ns = process_now_ns();
    }
    for (int fd = -1; client->pages_sent < client->ticket.page_count &&
                      export_page(&client->ticket, client->pages_sent, &fd);
         client->pages_sent++) {
        int error = fd >= 0 ? send_descriptor(client->connection, fd) : EMFILE;
        client->must_retry = error == EMFILE || error == ETOOMANYREFS;
        if (error != 0) {
            return client->must_retry || error == EAGAIN;
        }
        client->progress_ns = process_now_ns();
    }
    return false;
}

static void drop_client(struct server *server, struct client *client) {
    close(client->connection);
    *client = server->clients[--server->client_count];
}

static void drop_stalest_client(struct server *server) {
    struct client *oldest = server->clients;
    for (struct client *client = oldest; client < server->clients + server->client_count;
         client++) {
        oldest = client->progress_ns < oldest->progress_ns ? client : oldest;
    }
    drop_client(server, oldest);
}

/* Accepts one pending connection, if there is one. Returns false if the listening socket is no
 * longer usable. */
static bool accept_client(struct server *server) {
    int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    server->must_retry = connection < 0 && errno != EAGAIN;
    if (connection < 0) {
        return errno != EBADF && errno != EINVAL && errno != ENOTSOCK;
    }
    struct ucred peer;
    if (!trusts(connection, &peer)) {
        close(connection);
        return true;
    }
    if (server->client_count == MOST_CLIENTS) {
        drop_stalest_client(server);
    }
    server->clients[server->client_count++] =
        (struct client){.connection = connection, .pid = peer.pid, .progress_ns = process_now_ns()};
    return true;
}

/* Waits up to a second for a socket to become ready. No socket signals the end of a shortage of
 * file descriptors, so during a shortage this function only sleeps briefly. Returns whether the
 * listening socket has been shut down. */
static bool wait_for_sockets(const struct server *server) {
    struct pollfd sockets[1 + MOST_CLIENTS] = {{server->listener, POLLIN, 0}};
    bool must_retry = server->must_retry;
    for (size_t i = 0; i < server->client_count; i++) {
        const struct client *client = &server->clients[i];
        sockets[1 + i] =
            (struct pollfd){client->connection, client->has_ticket ? POLLOUT : POLLIN, 0};
        must_retry |= client->must_retry;
    }
    if (must_retry || poll(sockets, 1 + server->client_count, 1000) < 0) {
        poll(NULL, 0, RETRY_MS);
    }
    return (sockets[0].revents & POLLHUP) != 0;
}

/* The body of the server thread. The thread never blocks on a client, so no client can delay
 * another. */
static void *serve(void *argument) {
    struct server *server = argument;
    while (!wait_for_sockets(server) && accept_client(server) && !threads_are_all_ours()) {
        for (size_t i = server->client_count; i-- > 0;) {
            struct client *client = &server->clients[i];
            if (!serve_client(server, client) ||
                process_now_ns() - client->progress_ns > 1000 * MILLISECOND_NS * TIMEOUT_S) {
                drop_client(server, client);
            }
        }
        if (server == __atomic_load_n(&serving, __ATOMIC_ACQUIRE)) {
            loans_close_for_the_dead();
        }
    }
    return NULL;
}

static bool start_server(struct server *server, pthread_t *running) {
    if (getrandom(&server->keys, sizeof server->keys, 0) != sizeof server->keys) {
        return false;
    }
    struct sockaddr_un address = address_of(server->keys.socket_id);
    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool started = server->listener >= 0 &&
                   bind(server->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(server->listener, SOMAXCONN) == 0 &&
                   threads_start(running, serve, server);
    if (!started && server->listener >= 0) {
        close(server->listener);
    }
    return started;
}

/* Returns the server, which is started on first use, or NULL on failure. Creating a thread takes
 * the dynamic loader's lock, so memshim's lock cannot guard this function. If two threads each
 * start a server at once, the one that loses the race stops its server again. */
static const struct server *find_server(void) {
    struct server *found = __atomic_load_n(&serving, __ATOMIC_ACQUIRE);
    struct server *server = found == NULL ? calloc(1, sizeof *server) : NULL;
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
         !trusts(connection, &(struct ucred){0}) ||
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

/* Waits up to RETURN_MS for the exporter to hang up, so that the exporter has usually unlocked the
 * memory by the time that this returns. */
void export_return(struct ticket ticket) {
    ticket.is_returned = true;
    int connection = export_connect(&ticket);
    if (connection >= 0) {
        poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, RETURN_MS);
        close(connection);
    }
}

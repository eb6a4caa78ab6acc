#include "shim/cuda/ipc/loans.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* pidfd_open has this number on every architecture, but the oldest supported headers lack it. */
enum { PIDFD_OPEN = 434 };

/* One importer's open of one allocation. */
struct loan {
    struct loan *next;
    pid_t importer;
    uint64_t start, allocation_id;
};

static struct loan *loans;

static bool is_allocated(const struct loan *loan) {
    struct allocation_facts allocation;
    return pager_find_allocation(process.pager, loan->start, &allocation) &&
           allocation.id == loan->allocation_id && allocation.start == loan->start &&
           !allocation.is_sparse;
}

static bool is_of(const struct loan *loan, uint64_t start, uint64_t allocation_id) {
    return loan->start == start && loan->allocation_id == allocation_id;
}

bool loans_open(pid_t importer, const struct ticket *ticket) {
    struct loan *loan = malloc(sizeof *loan);
    if (loan == NULL) {
        return false;
    }
    *loan = (struct loan){loans, importer, ticket->start, ticket->allocation_id};
    process_lock();
    bool is_lent =
        is_allocated(loan) && pager_lend_unlocking(process.pager, loan->start, false) == STATUS_OK;
    process_unlock();
    if (is_lent) {
        loans = loan;
    } else {
        free(loan);
    }
    return is_lent;
}

static void end(struct loan **link) {
    struct loan *loan = *link;
    *link = loan->next;
    const struct loan *other = loans;
    while (other != NULL && !is_of(other, loan->start, loan->allocation_id)) {
        other = other->next;
    }
    process_lock();
    if (other == NULL && is_allocated(loan)) {
        pager_end_loan(process.pager, loan->start);
    }
    process_unlock();
    free(loan);
}

void loans_close(pid_t importer, const struct ticket *ticket) {
    for (struct loan **link = &loans; *link != NULL; link = &(*link)->next) {
        if ((*link)->importer == importer && is_of(*link, ticket->start, ticket->allocation_id)) {
            end(link);
            return;
        }
    }
}

/* A closed socket does not prove that the importer is done, since a dying process may close it
 * before the driver has stopped its kernels. Unlike kill, a pidfd also detects a process that has
 * ended and has not been reaped. */
static bool has_ended(pid_t pid) {
    int pidfd = (int)syscall(PIDFD_OPEN, pid, 0);
    if (pidfd < 0) {
        return kill(pid, 0) != 0 && errno == ESRCH;
    }
    bool is_readable = poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 1;
    close(pidfd);
    return is_readable;
}

void loans_close_for_the_dead(void) {
    pid_t living = 0;
    for (struct loan **link = &loans; *link != NULL;) {
        pid_t importer = (*link)->importer;
        if (importer != 0 && importer != living && has_ended(importer)) {
            end(link);
        } else {
            living = importer;
            link = &(*link)->next;
        }
    }
}

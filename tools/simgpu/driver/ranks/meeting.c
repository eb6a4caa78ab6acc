#include "ranks/meeting.h"
#include "ranks/exchange.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

/* A peer is taken to be waiting outside the driver if its clock gains less than STANDING_NS in
 * STANDING_MS of real time. */
enum { STANDING_MS = 250, STANDING_NS = 100000 };

/* The calendar is a ring buffer of short periods of virtual time. Each entry holds the period's
 * number, and in its low PERIOD_BITS the nanoseconds of the period that calls have taken. */
enum { PERIOD_BITS = 18, PERIOD_NS = 1 << (PERIOD_BITS - 1), PERIODS = 1 << 17 };

/* The file is sparse, so each mailbox can have room for the largest message. */
#define MAILBOX_BYTES (8 * GIB)

enum presence { PRESENCE_NOT_YET, PRESENCE_HERE, PRESENCE_LEFT, PRESENCE_ABORTED };

struct shared {
    struct seat {
        uint64_t presence, clock_ns, rounds;
        struct {
            uint64_t word, clock_ns;
        } posts[2]; /* a rank can be one round ahead of another, and no more */
    } seats[SIMGPU_MOST_RANKS];
    struct mailbox mailboxes[2 * SIMGPU_MOST_RANKS * SIMGPU_MOST_RANKS];
    uint64_t calendar[PERIODS];
};

static struct simgpu_meeting *meetings;
/* The calendar of this process's first meeting with other ranks. That meeting's file stays mapped
 * after the meeting is closed. */
static uint64_t *calendar;

static uint64_t load(const uint64_t *word) {
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static struct seat *own_seat(const struct simgpu_meeting *meeting) {
    return &meeting->shared->seats[meeting->rank];
}

/* Each rank locks the byte of the file at its rank number. Linux drops the lock when the process
 * exits, which is how the others detect a rank that has died. */
static struct flock lock_of(int rank) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

struct simgpu_meeting *simgpu_meeting_open(uint64_t id, int rank, int ranks) {
    char *path = NULL;
    if (asprintf(&path, "%s/simgpu-nccl-%016jx", getenv("TMPDIR") ?: "/tmp", (uintmax_t)id) < 0) {
        return NULL;
    }
    struct flock lock = lock_of(rank);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct shared *shared =
        fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 && pwrite(fd, "", 1, sizeof *shared) == 1
            ? mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
            : MAP_FAILED;
    if (shared == MAP_FAILED) {
        if (fd >= 0) {
            close(fd);
        }
        free(path);
        return NULL;
    }
    struct simgpu_meeting *meeting = sim_alloc(sizeof *meeting);
    *meeting = (struct simgpu_meeting){.shared = shared, .fd = fd, rank, ranks, path};
    call_lock();
    LL_PREPEND(meetings, meeting);
    calendar = calendar == NULL && ranks > 1 ? shared->calendar : calendar;
    __atomic_store_n(&own_seat(meeting)->presence, PRESENCE_HERE, __ATOMIC_RELEASE);
    call_unlock();
    return meeting;
}

void simgpu_meeting_post(struct simgpu_meeting *meeting, uint64_t word) {
    call_lock();
    struct seat *seat = own_seat(meeting);
    meeting->rounds++;
    seat->posts[meeting->rounds % 2].word = word;
    seat->posts[meeting->rounds % 2].clock_ns = sim.stats.clock_ns;
    __atomic_store_n(&seat->rounds, meeting->rounds, __ATOMIC_RELEASE);
    call_unlock();
}

static void remove_file(struct simgpu_meeting *meeting) {
    if (meeting->path != NULL) {
        unlink(meeting->path);
        free(meeting->path);
        meeting->path = NULL;
    }
}

bool simgpu_meeting_collect(struct simgpu_meeting *meeting, uint64_t words[SIMGPU_MOST_RANKS]) {
    call_lock();
    bool is_whole = true;
    uint64_t latest_ns = sim.stats.clock_ns;
    for (int rank = 0; rank < meeting->ranks && is_whole; rank++) {
        const struct seat *seat = &meeting->shared->seats[rank];
        is_whole = load(&seat->rounds) >= meeting->rounds;
        if (is_whole) {
            words[rank] = seat->posts[meeting->rounds % 2].word;
            latest_ns = MAX(latest_ns, seat->posts[meeting->rounds % 2].clock_ns);
        }
    }
    if (is_whole) {
        sim.stats.clock_ns = latest_ns;
        remove_file(meeting);
    }
    call_unlock();
    return is_whole;
}

bool simgpu_meeting_is_broken(struct simgpu_meeting *meeting) {
    call_lock();
    bool is_broken = false;
    for (int rank = 0; meeting->shared != NULL && rank < meeting->ranks; rank++) {
        const uint64_t *presence = &meeting->shared->seats[rank].presence;
        struct flock lock = lock_of(rank);
        bool is_gone = rank != meeting->rank && load(presence) == PRESENCE_HERE &&
                       fcntl(meeting->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
        is_broken |=
            load(presence) == PRESENCE_ABORTED || (is_gone && load(presence) == PRESENCE_HERE);
    }
    call_unlock();
    return is_broken;
}

/* The struct is not freed, because a captured graph may still point to it. */
void simgpu_meeting_close(struct simgpu_meeting *meeting, bool aborts) {
    call_lock();
    meeting->is_aborted = aborts;
    if (!aborts) {
        exchange_wait_for(meeting);
    }
    meeting->is_aborted = true;
    __atomic_store_n(&own_seat(meeting)->presence, aborts ? PRESENCE_ABORTED : PRESENCE_LEFT,
                     __ATOMIC_RELEASE);
    if (calendar != meeting->shared->calendar) {
        munmap(meeting->shared, sizeof *meeting->shared);
    }
    meeting->shared = NULL;
    remove_file(meeting);
    close(meeting->fd);
    call_unlock();
}

static size_t mailbox_number(const struct simgpu_meeting *meeting,
                             const struct simgpu_message *message) {
    size_t from = (size_t)(message->is_send ? meeting->rank : message->peer);
    size_t to = (size_t)(message->is_send ? message->peer : meeting->rank);
    return (from * SIMGPU_MOST_RANKS + to) * 2 + message->is_collective;
}

struct mailbox *meeting_mailbox(const struct simgpu_meeting *meeting,
                                const struct simgpu_message *message) {
    return &meeting->shared->mailboxes[mailbox_number(meeting, message)];
}

void meeting_move_bytes(const struct simgpu_meeting *meeting, const struct simgpu_message *message,
                        char *bytes) {
    uint64_t start = (mailbox_number(meeting, message) + 1) * MAILBOX_BYTES;
    for (uint64_t done = 0; done < message->size_bytes;) {
        size_t left = message->size_bytes - done;
        ssize_t moved = message->size_bytes > MAILBOX_BYTES ? -1
                        : message->is_send
                            ? pwrite(meeting->fd, bytes + done, left, (off_t)(start + done))
                            : pread(meeting->fd, bytes + done, left, (off_t)(start + done));
        if (moved <= 0) {
            context_fault("could not pass an NCCL message through TMPDIR. Check that TMPDIR has "
                          "room and that the message is at most 8 GiB. Its buffer is",
                          message->address);
            return;
        }
        done += (uint64_t)moved;
    }
}

void meetings_publish_clock(void) {
    for (const struct simgpu_meeting *meeting = meetings; meeting != NULL;
         meeting = meeting->next) {
        if (meeting->shared != NULL) {
            __atomic_store_n(&own_seat(meeting)->clock_ns, sim.stats.clock_ns, __ATOMIC_RELEASE);
        }
    }
}

bool meeting_peer_lags(struct simgpu_meeting *meeting, int peer) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    uint64_t clock_ns = load(&meeting->shared->seats[peer].clock_ns);
    if (clock_ns >= meeting->seen_ns[peer] + STANDING_NS || meeting->seen_at_ms[peer] == 0) {
        meeting->seen_ns[peer] = clock_ns;
        meeting->seen_at_ms[peer] = now_ms;
    }
    return clock_ns < sim.stats.clock_ns && now_ms - meeting->seen_at_ms[peer] < STANDING_MS;
}

/* The ranks' clocks differ, so a call cannot simply queue behind the call that preceded it in real
 * time. It instead takes the free time in each period from its own start on. The calls within a
 * period are treated as packed at the start of the period. */
void meetings_take_turn(double microseconds) {
    uint64_t *clock_ns = &sim.stats.clock_ns;
    uint64_t left_ns = (uint64_t)(microseconds * 1000);
    while (calendar != NULL && left_ns > 0) {
        uint64_t number = *clock_ns / PERIOD_NS;
        uint64_t entry = load(&calendar[number % PERIODS]);
        uint64_t taken_ns = entry >> PERIOD_BITS == number ? entry % (1 << PERIOD_BITS) : 0;
        uint64_t from_ns = MAX(*clock_ns % PERIOD_NS, taken_ns);
        uint64_t own_ns = MIN(left_ns, PERIOD_NS - from_ns);
        if (__atomic_compare_exchange_n(&calendar[number % PERIODS], &entry,
                                        number << PERIOD_BITS | (taken_ns + own_ns), false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            *clock_ns = number * PERIOD_NS + from_ns + own_ns;
            left_ns -= own_ns;
        }
    }
    *clock_ns += left_ns;
}

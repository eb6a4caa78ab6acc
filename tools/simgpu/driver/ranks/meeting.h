/* A "meeting" is the file in TMPDIR that the ranks of one NCCL communicator share. It holds each
 * rank's virtual clock, two mailboxes for each ordered pair of ranks (one for collectives and one
 * for point-to-point messages), and a "calendar".
 *
 * The calendar records the virtual time that the ranks have spent in virtual memory calls. It
 * models the real driver, which runs those calls one at a time across processes. */
#ifndef SIMGPU_MEETING_H
#define SIMGPU_MEETING_H

#include "sim.h"
#include "simgpu_ranks.h"

/* A mailbox holds one message at a time. The message's data is at a later offset in the file. */
struct mailbox {
    uint64_t posted, taken; /* message counts; the mailbox is full when they differ */
    /* When each side's kernel began the round of this message. */
    uint64_t sender_ns, receiver_ns;
    uint64_t size_bytes;
    bool has_bytes, is_made_up;
};

struct simgpu_meeting {
    struct simgpu_meeting *next;
    struct shared *shared; /* the mapped file; NULL once the meeting is closed */
    int fd, rank, ranks;
    char *path;      /* NULL once this rank has unlinked the file */
    uint64_t rounds; /* the number of calls to simgpu_meeting_post */
    bool is_aborted; /* set when the meeting is closed; its kernels then do nothing */
    /* Each peer's virtual clock when it was last seen to advance, and the real time of that
     * moment. */
    uint64_t seen_ns[SIMGPU_MOST_RANKS], seen_at_ms[SIMGPU_MOST_RANKS];
};

/* Returns the mailbox through which this rank sends or receives the message. */
struct mailbox *meeting_mailbox(const struct simgpu_meeting *meeting,
                                const struct simgpu_message *message);
/* Copies a send's data from `bytes` to the file, or a receive's data from the file to `bytes`.
 * Faults if the file cannot be written or read. */
void meeting_move_bytes(const struct simgpu_meeting *meeting, const struct simgpu_message *message,
                        char *bytes);

/* Publishes this process's clock in every open meeting. The caller must first have run its exchange
 * kernels up to that time. */
void meetings_publish_clock(void);
/* Returns whether the peer's clock is behind this process's clock and is still advancing. */
bool meeting_peer_lags(struct simgpu_meeting *meeting, int peer);

/* Advances the clock over a virtual memory call of this duration. If there are other ranks, the
 * call runs only in the time that their calls leave free, so the clock may advance further. */
void meetings_take_turn(double microseconds);

#endif

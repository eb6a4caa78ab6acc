/* The file that the ranks of one communicator share. It has their clocks, a mailbox for each
 * ordered pair of them, and the calendar on which their virtual memory calls take turns. */
#ifndef SIMGPU_MEETING_H
#define SIMGPU_MEETING_H

#include "sim.h"
#include "simgpu_ranks.h"

/* It holds one message at a time. The bytes are further on in the file. */
struct mailbox {
    uint64_t posted, taken;
    uint64_t sender_ns, receiver_ns; /* when each side's kernel got to the message */
    uint64_t size_bytes;
    bool has_bytes, is_made_up;
};

struct simgpu_meeting {
    struct simgpu_meeting *next;
    struct shared *shared; /* NULL once it is closed */
    int fd, rank, ranks;
    char *path;
    uint64_t rounds; /* of simgpu_meeting_post */
    bool is_aborted;
    /* Each peer's clock when it was last seen to move on, and the real time then. */
    uint64_t seen_ns[SIMGPU_MOST_RANKS], seen_at_ms[SIMGPU_MOST_RANKS];
};

struct mailbox *meeting_mailbox(const struct simgpu_meeting *meeting,
                                const struct simgpu_message *message);
/* Writes the bytes of a send, or reads those of a receive. */
void meeting_move_bytes(const struct simgpu_meeting *meeting, const struct simgpu_message *message,
                        char *bytes);

/* Tells every peer that this process has run its collectives up to its clock. */
void meetings_publish_clock(void);
/* Whether the peer's clock is behind this process's, and is still moving. */
bool meeting_peer_lags(struct simgpu_meeting *meeting, int peer);

/* Spends so long on a virtual memory call, in the time that other ranks' calls leave free. */
void meetings_take_turn(double microseconds);

#endif

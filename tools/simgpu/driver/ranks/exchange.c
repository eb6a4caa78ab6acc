#include "ranks/exchange.h"
#include "kernels/launch.h"
#include "memory/trace.h"
#include "ranks/meeting.h"
#include "ranks/reduce.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

/* The latency of a collective is an assumption. */
enum { LATENCY_NS = 20000, CHECK_INTERVAL_US = 20000 };

/* One message of a kernel, and its progress. */
struct part {
    struct simgpu_message message;
    struct tensor *tensor, *scalar_tensor;
    enum { PART_WAITING, PART_POSTED, PART_DONE } state;
    char *received; /* the message's data; NULL if SIMGPU_DATA=0 dropped it */
    bool is_made_up;
};

struct exchange_op {
    struct op op;
    struct exchange_op *prev_queued, *next_queued;
    CUstream stream; /* NULL unless the op is queued */
    struct simgpu_meeting *meeting;
    uint64_t bytes_out, bytes_in;
    /* The messages are exchanged twice. The first round carries the data. The second is only for
     * collectives, and carries only the time at which each rank's transfer ends. */
    enum { ROUND_NONE, ROUND_BYTES, ROUND_ENDS } round;
    /* When this rank began the current round, and when the last of the ranks did. */
    uint64_t own_ns, latest_ns;
    size_t count;
    struct part parts[];
};

static struct exchange_op *queued;

static bool keeps_bytes(const struct simgpu_message *message) {
    return sim.config.keeps_data || message->size_bytes <= LARGE_BYTES;
}

/* Reads the range into `bytes`, or writes it from `bytes`. A write with NULL `bytes` stores
 * zeros. */
static void access_memory(struct toucher *toucher, uint64_t address, uint64_t size_bytes,
                          char *bytes, bool writes) {
    struct mapping *mapping = NULL;
    for (uint64_t done = 0, step = 0;
         done < size_bytes && (mapping = space_touch(toucher, address + done)) != NULL;
         done += step) {
        uint64_t offset = address + done - mapping->start;
        step = mapping_rest(mapping, address + done, size_bytes - done);
        if (!writes) {
            store_read(mapping->store, offset, bytes + done, step);
        } else if (bytes != NULL) {
            store_write(mapping->store, offset, bytes + done, step);
        } else {
            store_fill(mapping->store, offset, step, 0);
        }
    }
}

static void fill_mailbox(const struct exchange_op *op, const struct part *part,
                         struct mailbox *mailbox, struct toucher *toucher) {
    const struct simgpu_message *message = &part->message;
    uint64_t end = message->address + message->size_bytes;
    mailbox->size_bytes = message->size_bytes;
    mailbox->has_bytes = keeps_bytes(message);
    mailbox->is_made_up =
        (tensor_read(toucher, part->tensor, message->address, end) & SAW_MADE_UP) != 0;
    if (!mailbox->has_bytes) {
        return;
    }
    char *bytes = sim_alloc(message->size_bytes);
    access_memory(toucher, message->address, message->size_bytes, bytes, false);
    uint64_t scalar = message->scalar;
    if (message->scalar_address != 0) {
        size_t scalar_bytes = simgpu_type_bytes(message->type);
        tensor_read(toucher, part->scalar_tensor, message->scalar_address,
                    message->scalar_address + scalar_bytes);
        access_memory(toucher, message->scalar_address, scalar_bytes, (char *)&scalar, false);
    }
    if (message->is_multiplied) {
        reduce_combine(bytes, (const char *)&scalar, true, message, SIMGPU_PRODUCT);
    }
    meeting_move_bytes(op->meeting, message, bytes);
    free(bytes);
}

static void empty_mailbox(const struct exchange_op *op, struct part *part,
                          const struct mailbox *mailbox) {
    if (mailbox->size_bytes != part->message.size_bytes) {
        context_fault("the ranks disagree on the size of a message", part->message.address);
    } else if (mailbox->has_bytes) {
        part->received = sim_alloc(mailbox->size_bytes);
        meeting_move_bytes(op->meeting, &part->message, part->received);
    }
    part->is_made_up = mailbox->is_made_up || part->received == NULL;
}

/* Takes the part's next step if its mailbox allows. Returns whether the part made progress. */
static bool advance_part(struct exchange_op *op, struct part *part, struct toucher *toucher) {
    struct mailbox *mailbox = meeting_mailbox(op->meeting, &part->message);
    uint64_t posted = __atomic_load_n(&mailbox->posted, __ATOMIC_ACQUIRE);
    bool is_full = posted != __atomic_load_n(&mailbox->taken, __ATOMIC_ACQUIRE);
    if (is_full == part->message.is_send) {
        return false;
    }
    if (part->state == PART_POSTED) {
        op->latest_ns = MAX(op->latest_ns, mailbox->receiver_ns);
        part->state = PART_DONE;
    } else if (part->message.is_send) {
        if (op->round == ROUND_BYTES) {
            fill_mailbox(op, part, mailbox, toucher);
        }
        mailbox->sender_ns = op->own_ns;
        __atomic_store_n(&mailbox->posted, posted + 1, __ATOMIC_RELEASE);
        part->state = PART_POSTED;
    } else {
        if (op->round == ROUND_BYTES) {
            empty_mailbox(op, part, mailbox);
        }
        op->latest_ns = MAX(op->latest_ns, mailbox->sender_ns);
        mailbox->receiver_ns = op->own_ns;
        __atomic_store_n(&mailbox->taken, posted, __ATOMIC_RELEASE);
        part->state = PART_DONE;
    }
    return true;
}

/* Advances all parts as far as possible, and returns whether all are done. Only the first
 * unfinished part for each mailbox may use that mailbox, which keeps messages in order. */
static bool advance_round(struct exchange_op *op, struct toucher *toucher) {
    for (;;) {
        bool has_progress = false;
        uint32_t in_use = 0;
        for (struct part *part = op->parts; part < op->parts + op->count; part++) {
            const struct simgpu_message *message = &part->message;
            uint32_t bit =
                1U << (4 * message->peer + 2 * message->is_send + message->is_collective);
            has_progress |=
                part->state != PART_DONE && (in_use & bit) == 0 && advance_part(op, part, toucher);
            in_use |= part->state != PART_DONE ? bit : 0;
        }
        if (in_use == 0 || !has_progress) {
            return in_use == 0;
        }
    }
}

/* Checks the buffers and returns the cost of accessing them. A buffer is charged once, even if it
 * is in a message to or from every peer. */
static struct kernel_cost touch_buffers(const struct exchange_op *op, struct toucher *toucher) {
    struct kernel_cost cost = {0};
    uint64_t last[2] = {0};
    for (const struct part *part = op->parts; part < op->parts + op->count; part++) {
        const struct simgpu_message *message = &part->message;
        launch_charge(toucher, message->address, message->address + message->size_bytes,
                      message->address != last[message->is_send],
                      message->is_send ? TO_DEVICE : TO_HOST, &cost);
        last[message->is_send] = message->address;
    }
    return cost;
}

static void store_received(const struct exchange_op *op, struct toucher *toucher) {
    bool is_made_up = false;
    for (const struct part *part = op->parts; part < op->parts + op->count; part++) {
        const struct simgpu_message *message = &part->message;
        char *bytes = part->received;
        if (message->is_send || message->size_bytes == 0) {
            continue;
        }
        is_made_up = part->is_made_up || (is_made_up && message->combine != SIMGPU_REPLACE);
        if (bytes != NULL && message->combine != SIMGPU_REPLACE) {
            char *earlier = sim_alloc(message->size_bytes);
            access_memory(toucher, message->address, message->size_bytes, earlier, false);
            reduce_combine(bytes, earlier, false, message, message->combine);
            free(earlier);
        }
        if (bytes != NULL && message->divisor != 0) {
            reduce_divide(bytes, message);
        }
        access_memory(toucher, message->address, message->size_bytes, bytes, true);
        tensor_wrote(toucher, part->tensor, message->address,
                     message->address + message->size_bytes,
                     is_made_up ? WAS_MADE_UP : WAS_COMPUTED);
    }
}

/* Returns the time at which this rank's transfer ends. Cards without peer access pass the data
 * through host memory, so the data competes with copies for PCIe. */
static uint64_t time_transfer(const struct exchange_op *op, struct toucher *toucher) {
    int device = toucher->context->device;
    uint64_t start_ns = op->latest_ns + LATENCY_NS;
    uint64_t end_ns = engine_run_kernel(device, start_ns, touch_buffers(op, toucher));
    if (sim.config.peers) {
        return MAX(end_ns, start_ns + (uint64_t)((double)MAX(op->bytes_out, op->bytes_in) /
                                                 sim.config.profile->copy_gbps));
    }
    uint64_t sent_ns = engine_carry(device, TO_HOST, start_ns, op->bytes_out);
    uint64_t received_ns = engine_carry(device, TO_DEVICE, start_ns, op->bytes_in);
    return MAX(end_ns, MAX(sent_ns, received_ns));
}

/* The buffers are touched at the start and at the end, so a remap in between faults. */
static bool run_exchange(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    struct exchange_op *op = (struct exchange_op *)base;
    if (sim.fault != CUDA_SUCCESS || op->meeting->is_aborted) {
        return true;
    }
    if (op->round == ROUND_NONE) {
        touch_buffers(op, toucher);
        op->round = ROUND_BYTES;
        op->own_ns = op->latest_ns = *time_ns;
    }
    if (op->round == ROUND_BYTES) {
        if (!advance_round(op, toucher)) {
            return false;
        }
        op->own_ns = op->latest_ns = time_transfer(op, toucher);
        op->round = ROUND_ENDS;
        for (struct part *part = op->parts; part < op->parts + op->count; part++) {
            part->state = part->message.is_collective ? PART_WAITING : PART_DONE;
        }
    }
    if (!advance_round(op, toucher)) {
        return false;
    }
    touch_buffers(op, toucher);
    store_received(op, toucher);
    *time_ns = op->latest_ns;
    return true;
}

/* Runs each stream that has an exchange kernel, up to `limit_ns`. Running one stream may finish and
 * free any of the kernels, so the list is searched from its head each time. */
static void run_streams(uint64_t limit_ns) {
    for (uint64_t serial = 0;;) {
        const struct exchange_op *op = queued;
        while (op != NULL && op->op.serial <= serial) {
            op = op->next_queued;
        }
        if (op == NULL) {
            return;
        }
        serial = op->op.serial;
        queue_run_until(op->stream, limit_ns);
    }
}

/* A real card keeps working through its queue while the program is outside the driver, and a peer
 * may be waiting for that work. Whenever the virtual clock has stopped, this background thread
 * therefore runs the streams that have exchange kernels as far as they can go. */
static void *run_in_background(void *unused) {
    for (uint64_t seen_ns = 0;; usleep(CHECK_INTERVAL_US)) {
        call_lock();
        if (sim.stats.clock_ns == seen_ns) {
            run_streams(UINT64_MAX);
        }
        seen_ns = sim.stats.clock_ns;
        call_unlock();
    }
    return unused;
}

static void start_thread(void) {
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, run_in_background, NULL) == 0) {
        pthread_detach(thread);
    } else {
        context_fault("could not start the thread that runs collectives", 0);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void note_submission(struct op *base, CUstream stream) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct exchange_op *op = (struct exchange_op *)base;
    op->stream = stream;
    DL_APPEND2(queued, op, prev_queued, next_queued);
    for (const struct part *part = op->parts; part < op->parts + op->count; part++) {
        tensor_submitted(part->message.is_send ? NULL : part->tensor);
    }
    pthread_once(&once, start_thread);
}

static void retain_tensors(struct op *base) {
    struct exchange_op *op = (struct exchange_op *)base;
    for (const struct part *part = op->parts; part < op->parts + op->count; part++) {
        tensor_retain(part->tensor);
        tensor_retain(part->scalar_tensor);
    }
}

static void destroy(struct op *base) {
    struct exchange_op *op = (struct exchange_op *)base;
    if (op->stream != NULL) {
        DL_DELETE2(queued, op, prev_queued, next_queued);
    }
    for (const struct part *part = op->parts; part < op->parts + op->count; part++) {
        tensor_release(part->tensor);
        tensor_release(part->scalar_tensor);
        free(part->received);
    }
}

CUresult exchange_create_op(struct op **created, const struct simgpu_exchange *exchange) {
    static const struct op_type type = {.run = run_exchange,
                                        .cloned = retain_tensors,
                                        .destroyed = destroy,
                                        .submitted = note_submission};
    struct exchange_op *op = op_create(&type, sizeof *op + exchange->count * sizeof *op->parts);
    op->meeting = exchange->meeting;
    op->bytes_out = exchange->bytes_out;
    op->bytes_in = exchange->bytes_in;
    op->count = exchange->count;
    for (size_t i = 0; i < op->count; i++) {
        const struct simgpu_message *message = &exchange->messages[i];
        op->parts[i] = (struct part){
            *message, message->size_bytes > 0 ? tensor_find_for_kernel(message->address) : NULL,
            .scalar_tensor = tensor_find_for_kernel(message->scalar_address)};
        trace_tensor("use", op->parts[i].tensor);
    }
    tensors_forget_just_freed();
    trace_exchange(op->bytes_out, op->bytes_in);
    *created = &op->op;
    return CUDA_SUCCESS;
}

void exchange_tick(void) {
    run_streams(sim.stats.clock_ns);
    meetings_publish_clock();
}

bool exchange_any_queued(void) {
    return queued != NULL;
}

bool exchange_awaits_lagging_peer(void) {
    for (const struct exchange_op *op = queued; op != NULL; op = op->next_queued) {
        for (size_t i = 0; op->round != ROUND_NONE && !op->meeting->is_aborted && i < op->count;
             i++) {
            if (op->parts[i].state != PART_DONE &&
                meeting_peer_lags(op->meeting, op->parts[i].message.peer)) {
                return true;
            }
        }
    }
    return false;
}

void exchange_wait_for(const struct simgpu_meeting *meeting) {
    for (;;) {
        const struct exchange_op *op = queued;
        while (op != NULL && op->meeting != meeting) {
            op = op->next_queued;
        }
        if (op == NULL) {
            return;
        }
        queue_run_ahead(op->stream);
        call_pause();
    }
}

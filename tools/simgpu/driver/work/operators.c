#include "work/operators.h"
#include "memory/versions.h"
#include "ranks/exchange.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

/* One of an operator's tensors. The bytes that its kernels read are copied to `buffer`. */
struct watch {
    uint64_t start, end;
    char *buffer;
    struct ranges seen; /* the addresses that the operator's work has referred to */
    struct watch *next;
};

struct open_operator {
    struct open_operator *outer;
    const char *name;
    struct watch *watches;
    /* Newer versions were written by this operator or by operators inside it. */
    uint64_t version_before;
    unsigned findings; /* a mask of enum simgpu_findings */
};

static struct open_operator *innermost;
static _Thread_local bool is_open_here;
/* The set of streams with operator work that has not run yet. */
static struct ranges streams;
static struct awaited *awaited;
static size_t awaited_count, awaited_capacity;

/* Prints the reason and ends the process. Returning an error would not do, because the program
 * could catch it and continue with made-up values. The exit is a raw system call, because other
 * libraries' exit handlers may call the driver, whose lock may be held. */
__attribute__((noreturn)) static void stop(const char *what, const char *why) {
    fflush(stdout);
    fprintf(stderr, "simgpu: cannot compute %.200s: %s\n", what, why);
    for (;;) {
        syscall(SYS_exit_group, EXIT_FAILURE);
    }
}

void simgpu_cannot_compute(const char *what, const char *why) {
    stop(what, why);
}

bool operators_is_open(void) {
    return is_open_here;
}

void operators_refuse_host_read(void) {
    stop(innermost != NULL ? innermost->name : "a value that the program reads",
         "the host reads a kernel's result before simgpu can supply it. Run without --compute");
}

void operators_adopt(struct op *op, CUstream stream, const char *name) {
    op->in_operator = is_open_here;
    if (is_open_here) {
        ranges_set(&streams, (uint64_t)stream, (uint64_t)stream + 1, 1);
        innermost->findings |= op->is_uncomputed ? SIMGPU_LAUNCHED : 0;
    } else if (sim.config.computes && op->is_uncomputed) {
        stop(name, "this kernel is not part of one of PyTorch's own operators. Run without "
                   "torch.compile and extensions, or without --compute");
    }
}

void operators_check_graph(struct op *const *ops, size_t count) {
    for (size_t i = 0; sim.config.computes && i < count; i++) {
        if (ops[i]->is_uncomputed) {
            stop("the replay of a CUDA graph",
                 "its kernels run outside the PyTorch operators that supply their values. Run "
                 "without graphs, or without --compute");
        }
    }
}

static void read_mapped(struct open_operator *reader, uint64_t address, uint64_t end,
                        char *buffer) {
    for (uint64_t step = 0; address < end; address += step, buffer += step) {
        const struct mapping *mapping = space_find(address);
        uint64_t offset = address - mapping->start;
        step = mapping_rest(mapping, address, end - address);
        store_read(mapping->store, offset, buffer, step);
        if (versions_find_made_up(mapping->store, offset, offset + step) < offset + step) {
            reader->findings |= SIMGPU_READ_MADE_UP;
        }
    }
}

/* Only the first read of a byte is recorded, since later work may read what earlier work wrote. */
static void see_in(struct open_operator *reader, struct watch *watch, uint64_t start, uint64_t end,
                   bool is_written) {
    for (uint64_t at = start, stop_at = end; at < end; at = stop_at, stop_at = end) {
        if (ranges_get(&watch->seen, at, &stop_at) == 0 && is_written) {
            read_mapped(reader, at, stop_at, watch->buffer + (at - watch->start));
        }
    }
    ranges_set(&watch->seen, start, end, 1);
}

void operators_see(uint64_t start, uint64_t end, bool is_written) {
    for (struct open_operator *reader = innermost; reader != NULL; reader = reader->outer) {
        for (struct watch *watch = reader->watches; watch != NULL; watch = watch->next) {
            see_in(reader, watch, MAX(start, watch->start), MIN(end, watch->end), is_written);
        }
    }
}

void operators_await(struct awaited bytes) {
    if (awaited_count == awaited_capacity) {
        awaited_capacity = 2 * awaited_capacity + 64;
        awaited = sim_resize(awaited, awaited_capacity * sizeof *awaited);
    }
    awaited[awaited_count++] = bytes;
}

void operators_follow_copy(struct store *to, uint64_t to_offset, const struct store *from,
                           uint64_t from_offset, uint64_t size_bytes) {
    for (size_t i = 0, count = awaited_count; i < count; i++) {
        struct awaited old = awaited[i];
        uint64_t start = MAX(old.offset, from_offset);
        uint64_t end = MIN(old.offset + old.size_bytes, from_offset + size_bytes);
        if (old.store == from && start < end) {
            operators_await((struct awaited){to, to_offset + (start - from_offset), end - start,
                                             old.address + (start - old.offset), old.version});
        }
    }
}

void operators_forget_store(const struct store *store) {
    for (size_t i = 0; i < awaited_count; i++) {
        awaited[i] = awaited[i].store == store ? (struct awaited){0} : awaited[i];
    }
}

/* Clears the made-up flag of the awaited bytes whose addresses are in [start, end), wherever they
 * still have the awaited version. If `values` is not NULL, it holds the results for the addresses
 * from `start` on, and those bytes are set from it. */
static void settle(struct awaited bytes, uint64_t start, uint64_t end, const char *values) {
    uint64_t from = MAX(start, bytes.address);
    uint64_t to = MIN(end, bytes.address + bytes.size_bytes);
    uint64_t shift = bytes.offset - bytes.address; /* from an address to its offset in the store */
    for (uint64_t stop_at = 0; from < to; from = stop_at - shift) {
        stop_at = to + shift;
        uint64_t stamp = ranges_get(&bytes.store->stamps, from + shift, &stop_at);
        if (stamp != (bytes.version | STAMP_MADE_UP)) {
            continue;
        }
        if (values != NULL) {
            store_write(bytes.store, from + shift, values + (from - start), stop_at - shift - from);
        }
        ranges_set(&bytes.store->stamps, from + shift, stop_at, bytes.version);
    }
}

/* Runs the operators' submitted work now. The host's virtual clock does not advance, so to the
 * program and the pager the work still appears to be running. */
static void run_submitted(void) {
    for (const struct range *range; (range = ranges_after(&streams, 0)) != NULL;) {
        CUstream stream = (CUstream)range->start;
        ranges_set(&streams, range->start, range->start + 1, 0);
        for (queue_run_ahead(stream); stream->head != NULL && exchange_any_queued();
             queue_run_ahead(stream)) {
            call_pause();
        }
        if (stream->head != NULL) {
            stop(innermost->name,
                 "its stream is blocked until the host does something more. Run without --compute");
        }
    }
}

void simgpu_operator_begin(const char *name) {
    call_lock();
    run_submitted();
    struct open_operator *opened = sim_alloc(sizeof *opened);
    *opened = (struct open_operator){.outer = innermost, name, .version_before = versions_newest()};
    innermost = opened;
    is_open_here = true;
    call_unlock();
}

void simgpu_operator_watch(uint64_t address, uint64_t size_bytes, void *buffer) {
    call_lock();
    struct watch *watch = sim_alloc(sizeof *watch);
    *watch = (struct watch){.start = address, .end = address + size_bytes, .buffer = buffer};
    LL_PREPEND(innermost->watches, watch);
    call_unlock();
}

unsigned simgpu_operator_run(void) {
    call_lock();
    run_submitted();
    unsigned findings = innermost->findings | (sim.fault != CUDA_SUCCESS ? SIMGPU_FAULTED : 0);
    call_unlock();
    return findings;
}

bool simgpu_operator_saw(uint64_t address, uint64_t size_bytes) {
    call_lock();
    bool saw = false;
    for (const struct watch *watch = innermost->watches; watch != NULL; watch = watch->next) {
        uint64_t end = address + size_bytes;
        saw |= ranges_get(&watch->seen, address, &end) != 0 && end == address + size_bytes;
    }
    call_unlock();
    return saw;
}

bool simgpu_operator_wrote(uint64_t address, uint64_t size_bytes) {
    call_lock();
    bool wrote = false;
    for (uint64_t end = address + size_bytes, stop_at = end; address < end && !wrote;
         address = stop_at, stop_at = end) {
        wrote = versions_get(address, &stop_at) > innermost->version_before;
    }
    call_unlock();
    return wrote;
}

void simgpu_operator_fill_unseen(int byte) {
    call_lock();
    for (const struct watch *watch = innermost->watches; watch != NULL; watch = watch->next) {
        for (uint64_t at = watch->start, end = watch->end; at < watch->end;
             at = end, end = watch->end) {
            if (ranges_get(&watch->seen, at, &end) == 0) {
                memset(watch->buffer + (at - watch->start), byte, end - at);
            }
        }
    }
    call_unlock();
}

static void settle_after(uint64_t version, uint64_t start, uint64_t end, const char *values) {
    for (size_t i = 0; i < awaited_count; i++) {
        if (awaited[i].version > version) {
            settle(awaited[i], start, end, values);
        }
    }
}

void simgpu_operator_store(uint64_t address, uint64_t size_bytes, const void *values) {
    call_lock();
    settle_after(innermost->version_before, address, address + size_bytes, values);
    call_unlock();
}

void simgpu_operator_answer(uint64_t address, uint64_t size_bytes, const void *values) {
    call_lock();
    settle_after(0, address, address + size_bytes, values);
    call_unlock();
}

/* Bytes that are still made up after an operator has been computed are its scratch space, or only
 * seemed to be written because of a stale pointer in a kernel's parameters. No result depends on
 * what was written there, so their made-up flag is cleared. */
void simgpu_operator_end(bool is_computed) {
    call_lock();
    run_submitted();
    struct open_operator *ended = innermost;
    innermost = ended->outer;
    is_open_here = innermost != NULL;
    if (is_computed || !is_open_here) {
        settle_after(ended->version_before, 0, UINT64_MAX, NULL);
    }
    awaited_count = is_open_here ? awaited_count : 0;
    while (ended->watches != NULL) {
        struct watch *watch = ended->watches;
        ended->watches = watch->next;
        ranges_clear(&watch->seen);
        free(watch);
    }
    free(ended);
    call_unlock();
}

#include "shim/watch/watch.h"
#include "core/report/summary.h"
#include "shim/exit.h"
#include "shim/watch/python.h"
#include "shim/watch/stacks.h"

#include <errno.h>
#include <string.h>

void watch_copy(uint64_t start, uint64_t end, enum tier toward) {
    buffers_count_copy(&process.run.ledger->buffers, start, end, toward);
}

/* The ledger's record of launches is touched now, so that the process does not grow later. */
void watch_start(void) {
    stacks_start();
    python_start();
    process_lock();
    explicit_bzero(&process.run.ledger->steps, sizeof process.run.ledger->steps);
    process_unlock();
}

/* Python's main thread answers for itself and for a backward pass, which it is waiting for. */
static void born(uint64_t address, uint64_t size_bytes) {
    struct ledger *ledger = process.run.ledger;
    struct worker *worker = thread_worker();
    uint64_t context = ledger_next_context(ledger, worker, size_bytes);
    struct birth birth = {.start = address, .size_bytes = size_bytes};
    if (!ledger_is_studying(ledger)) {
        birth.site = sites_recall(&ledger->sites, context, &birth.origin);
    }
    struct stack stack;
    if (birth.site == NULL) {
        int saved_errno = errno;
        process_unlock();
        stacks_capture(&stack);
        bool asks = (thread.is_main || worker->runs_backward) && python_is_running();
        if (asks) {
            python_ask();
        }
        process_lock();
        errno = saved_errno;
        birth.stack = &stack;
        birth.site = asks ? sites_waiting(&ledger->sites, worker->runs_backward, context)
                          : sites_native(&ledger->sites, &stack, worker->runs_backward, context);
    }
    ledger_born(ledger, worker, birth);
}

void watch_tensor_born(uint64_t address, uint64_t size_bytes) {
    if (!process.run.ledger->has_tensors) {
        ledger_switch_to_tensors(process.run.ledger);
    }
    born(address, size_bytes);
    process.run.shortage.was_survived = true;
}

void watch_allocated(uint64_t address, uint64_t size_bytes) {
    if (!process.run.ledger->has_tensors) {
        born(address, size_bytes);
    }
    process.run.shortage.was_survived = true;
}

void watch_tensor_freed(uint64_t address) {
    ledger_freed(process.run.ledger, thread_worker(), address);
}

void watch_freed(uint64_t address) {
    if (!process.run.ledger->has_tensors) {
        ledger_freed(process.run.ledger, thread_worker(), address);
    }
}

void watch_workspace(const void *address) {
    ledger_declare(process.run.ledger, (uint64_t)address, ROLE_OTHER);
}

void watch_refusal(enum budget_spent spent, uint64_t asked_bytes) {
    run_note_shortage(&process.run, spent, asked_bytes);
    if (process.run.out_of_memory_errors == 1 && process.options.log != LOG_QUIET) {
        summary_say_shortage(&process.run);
    }
    /* Many programs abort now. One that probes for the largest size gets ever fewer reports. */
    if (__builtin_popcountll(process.run.out_of_memory_errors) == 1) {
        exit_outdate_report();
    }
}

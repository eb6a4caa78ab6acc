/* Tells the ledger what the program does. */
#ifndef MEMSHIM_SHIM_WATCH_WATCH_H
#define MEMSHIM_SHIM_WATCH_WATCH_H

#include "shim/process.h"
#include "shim/thread.h"

/* Once, when CUDA starts, and without the lock. */
void watch_start(void);

/* The rest need the lock. The first two may give it up, to find the call site. */
void watch_tensor_born(uint64_t address, uint64_t size_bytes);
void watch_allocated(uint64_t address, uint64_t size_bytes);
void watch_tensor_freed(uint64_t address);
void watch_freed(uint64_t address);
void watch_copy(uint64_t start, uint64_t end, enum tier toward);
/* A library's scratch space, which would pass for a gradient or a weight. */
void watch_workspace(const void *address);
/* Counts a refused allocation, and explains the first. */
void watch_refusal(enum budget_spent spent, uint64_t asked_bytes);

/* Returns whether the ledger studies it. */
static inline bool watch_launch(uint32_t signature) {
    struct ledger *ledger = process.run.ledger;
    struct series *series = &ledger->buffers.series;
    if (ledger->buffers.now.launch >= series->closes_at) {
        struct snapshot now = ledger_now(ledger);
        series_close(series, run_meters(&process.run), &now);
    }
    bool studies = ledger_begin_launch(ledger, thread_worker(), signature);
    if (ledger->steps_ended != process.run.fed_steps) {
        run_end_step(&process.run);
    }
    return studies;
}

#endif

#include "shim/frameworks/kernels/proofs.h"

#include "shim/frameworks/kernels/prover.h"
#include "shim/process/process.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <utlist.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Most of a proof's time is spent in nvdisasm, reading the image. So a new worker thread waits this
 * long first, to let other kernels of the same image join the batch. */
enum { GATHERING_MS = 100 };

/* At exit, up to this many of the batches that are still queued are started together. */
enum { MOST_BATCHES_AT_EXIT = 8 };

/* The kernels of one image that one run of the prover is to judge. */
struct batch {
    struct batch *next;
    XXH128_hash_t hash;
    size_t count, size_bytes;
    struct pending_proof *proofs[PROVER_MOST_KERNELS];
    char image[];
};

/* Guards the three variables below. The mutex is held from taking a batch off the queue until the
 * batch's prover has started, so that the process's exit cannot lose a batch in between. The mutex
 * is never held together with memshim's main lock. */
static pthread_mutex_t queueing = PTHREAD_MUTEX_INITIALIZER;
static struct pending_proof *proofs;
static struct batch *queue;
static bool is_working; /* a worker thread is running or is being started */

static void refuse(struct pending_proof *pending, const char *reason) {
    snprintf(pending->proof.verdict.reason, sizeof pending->proof.verdict.reason, "%s", reason);
    pending->is_done = true;
}

static void finish(struct batch *batch, const struct proof results[PROVER_MOST_KERNELS]) {
    process_lock();
    for (size_t i = 0; i < batch->count; i++) {
        struct pending_proof *pending = batch->proofs[i];
        if (strcmp(results[i].key, pending->proof.key) == 0) {
            pending->proof.verdict = results[i].verdict;
            pending->is_done = true;
        } else {
            refuse(pending, "could not be read by the prover; `memshim vet` says why");
        }
    }
    process_unlock();
    free(batch);
}

/* Takes the first batch off the queue, starts the prover on it, and returns the batch. Returns NULL
 * if the queue is empty. Needs `queueing`. */
static struct batch *start_next(struct prover_run *run) {
    struct batch *batch = queue;
    if (batch == NULL) {
        return NULL;
    }
    LL_DELETE(queue, batch);
    struct prover_job job = {{batch->image, batch->size_bytes}, .count = batch->count};
    for (size_t i = 0; i < batch->count; i++) {
        job.kernels[i] =
            (struct prover_kernel){batch->proofs[i]->proof.key, batch->proofs[i]->name};
    }
    *run = prover_start(&job);
    return batch;
}

static void *work(void *unused) {
    poll(NULL, 0, GATHERING_MS);
    while (!threads_are_all_ours()) {
        struct prover_run run;
        pthread_mutex_lock(&queueing);
        struct batch *batch = start_next(&run);
        is_working = batch != NULL;
        pthread_mutex_unlock(&queueing);
        if (batch == NULL) {
            break;
        }
        struct proof results[PROVER_MOST_KERNELS];
        prover_finish(run, results);
        finish(batch, results);
    }
    return unused;
}

static bool try_queueing(void) {
    return pthread_mutex_trylock(&queueing) == 0;
}

/* Starts provers at exit for the batches that are still queued, since a short job may end before
 * they are reached. The provers outlive the process and fill the cache for the next run. */
static void start_the_rest(void) {
    static struct prover_run runs[MOST_BATCHES_AT_EXIT];
    if (!process_manages() || !process_take_soon(try_queueing)) {
        return;
    }
    for (size_t i = 0; i < COUNT(runs); i++) {
        free(start_next(&runs[i]));
    }
    pthread_mutex_unlock(&queueing);
}

static void prepare_for_exit(void) {
    atexit(start_the_rest);
}

/* If the thread cannot be made, the next request tries again. */
static void start_work(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_exit);
    pthread_t running;
    if (threads_start(&running, work, NULL)) {
        pthread_detach(running);
        return;
    }
    pthread_mutex_lock(&queueing);
    is_working = false;
    pthread_mutex_unlock(&queueing);
}

static bool enqueue(struct pending_proof *pending, struct bytes image, XXH128_hash_t hash) {
    struct batch *batch = NULL;
    LL_FOREACH (queue, batch) {
        if (XXH128_isEqual(batch->hash, hash) && batch->count < PROVER_MOST_KERNELS) {
            break;
        }
    }
    if (batch == NULL && (batch = malloc(sizeof *batch + image.size)) != NULL) {
        *batch = (struct batch){.hash = hash, .size_bytes = image.size};
        memcpy(batch->image, image.start, image.size);
        LL_APPEND(queue, batch);
    }
    if (batch != NULL) {
        batch->proofs[batch->count++] = pending;
    }
    return batch != NULL;
}

/* Registers a proof, and queues it unless it is done. Returns the record for the proof's key, or
 * NULL if there is no memory. If the key already has a record, `pending` is freed and the earlier
 * record is returned. */
static struct pending_proof *add(struct pending_proof *pending, struct bytes image,
                                 XXH128_hash_t hash) {
    pthread_mutex_lock(&queueing);
    struct pending_proof *known = NULL;
    HASH_FIND_STR(proofs, pending->proof.key, known);
    if (known == NULL) {
        HASH_ADD_STR(proofs, proof.key, pending);
        known = pending->hh.tbl != NULL ? pending : NULL;
    }
    if (known != pending) {
        free(pending);
    } else if (!known->is_done && !enqueue(known, image, hash)) {
        refuse(known, "was not proved, for lack of memory");
    }
    bool starts = queue != NULL && !is_working;
    is_working |= starts;
    pthread_mutex_unlock(&queueing);
    if (starts) {
        start_work();
    }
    return known;
}

static void make_key(struct proof *proof, XXH128_hash_t image_hash, const char *name,
                     const struct prover *prover) {
    XXH128_hash_t name_hash = XXH3_128bits(name, strlen(name));
    uint64_t parts[] = {image_hash.low64, image_hash.high64, name_hash.low64,
                        name_hash.high64, prover->version,   (uint64_t)prover->architecture};
    XXH128_hash_t key = XXH3_128bits(parts, sizeof parts);
    snprintf(proof->key, sizeof proof->key, "%016jx%016jx", (uintmax_t)key.high64,
             (uintmax_t)key.low64);
}

const struct pending_proof *proofs_request(const struct code *code, const char *name) {
    ASSERT_UNLOCKED();
    struct pending_proof *pending = calloc(1, sizeof *pending + strlen(name) + 1);
    if (pending == NULL) {
        return NULL;
    }
    int saved_errno = errno;
    const struct prover *prover = prover_find();
    XXH128_hash_t hash = XXH3_128bits(code->bytes.start, code->bytes.size);
    memcpy(pending->name, name, strlen(name) + 1);
    make_key(&pending->proof, hash, name, prover);
    pending->is_done = proof_load(prover->cache, &pending->proof);
    if (!pending->is_done && prover->obstacle != NULL) {
        refuse(pending, prover->obstacle);
    }
    pending = add(pending, code->bytes, hash);
    errno = saved_errno;
    return pending;
}

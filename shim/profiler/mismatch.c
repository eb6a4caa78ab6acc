#include "shim/profiler/mismatch.h"
#include "core/profile/analysis/wording.h"
#include "shim/process/hash.h"
#include "shim/profiler/profiler.h"
#include "shim/profiler/record.h"

/* The length of the ring of recent kernel names. A move lasts for far fewer launches than this. */
enum { RECENT_LAUNCHES = 4096 };

/* The driver frees a kernel's name when its module is unloaded, so each name is copied once. */
struct kept_name {
    UT_hash_handle hh;
    char text[];
};

static struct kept_name *names;
static struct {
    uint64_t seq;
    const char *name;
} recent[RECENT_LAUNCHES];

static const char *keep(const char *name) {
    size_t length = strlen(name);
    struct kept_name *kept = NULL;
    HASH_FIND(hh, names, name, length, kept);
    if (kept == NULL && (kept = calloc(1, sizeof *kept + length + 1)) != NULL) {
        memcpy(kept->text, name, length);
        HASH_ADD_KEYPTR(hh, names, kept->text, length, kept);
        if (kept->hh.tbl == NULL) {
            free(kept);
            return NULL;
        }
    }
    return kept != NULL ? kept->text : NULL;
}

void mismatch_note_work(const char *name) {
    ASSERT_LOCKED();
    uint64_t seq = pager_work_count(process.pager).seq;
    recent[seq % RECENT_LAUNCHES].seq = seq;
    recent[seq % RECENT_LAUNCHES].name = name != NULL ? keep(name) : NULL;
}

/* Lists the distinct kernels that were launched after `found.since_seq`, the latest first. */
static void list_kernels(struct explained_mismatch *mismatch) {
    size_t count = 0;
    for (uint64_t seq = pager_work_count(process.pager).seq;
         seq > mismatch->found.since_seq && recent[seq % RECENT_LAUNCHES].seq == seq &&
         count < MISMATCH_KERNELS;
         seq--) {
        const char *name = recent[seq % RECENT_LAUNCHES].name;
        size_t earlier = 0;
        while (earlier < count && mismatch->names[earlier] != name) {
            earlier++;
        }
        if (name != NULL && earlier == count) {
            mismatch->names[count] = name;
            mismatch->shown[count++] = names_shorten(name);
        }
    }
}

void mismatch_explain(const struct mismatch *found) {
    ASSERT_LOCKED();
    struct run *run = record_run();
    if (run->mismatch.found.end != 0) {
        return;
    }
    run->mismatch.found = *found;
    const struct buffer *buffer = buffers_from(&run->profile->buffers, found->start);
    if (buffer != NULL && buffer->start < found->end) {
        run->mismatch.tensor_start = buffer->start;
        run->mismatch.tensor_bytes = buffer_bytes(buffer);
        run->mismatch.role = buffer->role;
        run->mismatch.site = buffer->site;
    }
    list_kernels(&run->mismatch);
    profiler_warn(WARNING_MISMATCH,
                  "%s. Pages will no longer move, and this run's results may be wrong. Take any of "
                  "those kernels out of MEMSHIM_VETTED, or run with MEMSHIM_OVERLAP=off",
                  wording_mismatch(&run->mismatch).text);
}

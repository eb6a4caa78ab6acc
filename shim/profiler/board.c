#include "shim/profiler/board.h"
#include "core/profile/report/sample.h"
#include "core/text.h"
#include "shim/profiler/blockers.h"
#include "shim/profiler/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS (250 * MILLISECOND_NS)
#define LONGEST_INTERVAL_NS (10000 * MILLISECOND_NS)

/* Samples are spaced so that they take at most 1/COST_DIVISOR of the job's time, within the two
 * intervals above. PCIe rates are averaged over the last RATE_SAMPLES samples. */
enum { COST_DIVISOR = 2000, RATE_SAMPLES = 8 };

static struct board *board;
static uint64_t refresh_at_ns;

/* The memfd's size is sealed, so that no other process can truncate it while the job has it mapped.
 * A forked child inherits the descriptor, so readers use the pid in the sample to distinguish the
 * job from its children. */
void board_start(void) {
    static const struct board empty;
    int saved_errno = errno;
    int fd = memfd_create(BOARD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool is_made = fd > STDERR_FILENO && fchmod(fd, S_IRUSR) == 0 &&
                   text_write(fd, &empty, sizeof empty) == sizeof empty &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    void *mapped =
        is_made ? mmap(NULL, sizeof empty, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (mapped != MAP_FAILED) {
        __atomic_store_n(&board, mapped, __ATOMIC_RELEASE);
    } else if (fd >= 0) {
        close(fd);
    }
    errno = saved_errno;
}

/* Writes a new sample to the board, under the board's seqlock. A sample that is too long is
 * dropped. */
static void post(void) {
    static char text[BOARD_TEXT_BYTES];
    static struct pager_meters earlier[RATE_SAMPLES];
    static size_t count;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct json json = {.text = text, .capacity = sizeof text};
    struct pager_meters *before = &earlier[count++ % RATE_SAMPLES];
    blockers_list(record_run()->blockers);
    sample_write(&json, record_run(), before,
                 (uint64_t)now.tv_sec * 1000 * MILLISECOND_NS + (uint64_t)now.tv_nsec);
    *before = pager_meters(process.pager);
    if (json.length < json.capacity) {
        __atomic_add_fetch(&board->sequence, 1, __ATOMIC_SEQ_CST);
        memcpy(board->text, text, json.length);
        board->length = json.length;
        __atomic_add_fetch(&board->sequence, 1, __ATOMIC_SEQ_CST);
    }
}

void board_refresh(void) {
    uint64_t now_ns = process_now_ns();
    if (__atomic_load_n(&board, __ATOMIC_ACQUIRE) == NULL ||
        now_ns < __atomic_load_n(&refresh_at_ns, __ATOMIC_RELAXED)) {
        return;
    }
    process_lock();
    now_ns = process_now_ns();
    post();
    uint64_t interval_ns = MAX(COST_DIVISOR * (process_now_ns() - now_ns), SHORTEST_INTERVAL_NS);
    __atomic_store_n(&refresh_at_ns, now_ns + MIN(interval_ns, LONGEST_INTERVAL_NS),
                     __ATOMIC_RELAXED);
    process_unlock();
}

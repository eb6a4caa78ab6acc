#include "shim/process/ledger.h"
#include "shim/process/hash.h"
#include "shim/process/host.h"

#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

/* Each process locks byte ranges of its own. From the highest bit down, an offset consists of one
 * bit that is set for a shortage flag and clear for a claim, the job's number, a random number that
 * identifies the process, and CLAIM_BITS bits of room for the claim. A claim of n MiB locks n + 1
 * bytes, so that an empty claim is visible too. */
enum { CLAIM_BITS = 24, PROCESS_BITS = 24, JOB_BITS = 13 };

#define JOB_LENGTH (INT64_C(1) << (CLAIM_BITS + PROCESS_BITS))
#define FLAGS_START (JOB_LENGTH << JOB_BITS)

static int fd = -1;
static off_t job_start, own_start;
static uint64_t own_mib;

struct claims {
    uint64_t count, mib;
};

/* Returns a hash of the user and of the launcher's variables, which is the same in every rank of a
 * job. If two jobs collide, they share one allowance, which is safe. */
static uint64_t job_number(void) {
    static const char *const names[] = {"MASTER_ADDR",   "MASTER_PORT",    "SLURM_JOB_ID",
                                        "SLURM_STEP_ID", "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"};
    uint64_t hash = hash_mix(0, getuid());
    for (size_t i = 0; i < COUNT(names); i++) {
        for (const char *at = getenv(names[i]) ?: ""; *at != '\0'; at++) {
            hash = hash_mix(hash, (unsigned char)*at);
        }
    }
    return hash % (1 << JOB_BITS);
}

static bool set_lock(short type, off_t start, off_t length) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* A query for conflicting locks returns an arbitrary one of the other processes' locks in the
 * range. So the parts of the range before and after that lock are both searched. */
static void add_claims(struct claims *claims, off_t start, off_t end) {
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = end - start};
    if (start < end && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
        lock.l_len > 0) {
        claims->count++;
        claims->mib += (uint64_t)lock.l_len - 1;
        add_claims(claims, start, lock.l_start);
        add_claims(claims, ROUND_UP(lock.l_start + lock.l_len, INT64_C(1) << CLAIM_BITS), end);
    }
}

void ledger_open(void) {
    uint32_t random = 0;
    getentropy(&random, sizeof random);
    job_start = (off_t)job_number() * JOB_LENGTH;
    own_start = job_start + ((off_t)(random % (1 << PROCESS_BITS)) << CLAIM_BITS);
    fd = open("/dev/shm", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && !set_lock(F_RDLCK, own_start, 1)) {
        ledger_close();
    }
}

void ledger_close(void) {
    if (fd >= 0) {
        close(fd);
    }
    fd = -1;
}

uint64_t ledger_own_bytes(void) {
    return own_mib * MIB;
}

static uint64_t held_by_others_bytes(uint64_t allowance_bytes) {
    struct claims others = {0};
    add_claims(&others, job_start, job_start + JOB_LENGTH);
    uint64_t ranks = (uint64_t)host_local_ranks();
    return others.mib * MIB + saturating_sub(ranks - 1, others.count) * (allowance_bytes / ranks);
}

/* A rank publishes its new claim before it reads the other claims. So if two ranks raise their
 * claims at the same time, at least one of them sees both claims. */
bool ledger_raise(uint64_t size_bytes, uint64_t allowance_bytes) {
    uint64_t before_bytes = ledger_own_bytes();
    uint64_t mib = ROUND_UP(size_bytes, MIB) / MIB;
    if (mib <= own_mib) {
        return true;
    }
    if (mib + 2 >= 1 << CLAIM_BITS || (fd >= 0 && !set_lock(F_RDLCK, own_start, (off_t)mib + 1))) {
        return false;
    }
    own_mib = mib;
    if (mib * MIB + held_by_others_bytes(allowance_bytes) > allowance_bytes) {
        ledger_lower(before_bytes);
    }
    return own_mib == mib;
}

void ledger_lower(uint64_t size_bytes) {
    uint64_t mib = ROUND_UP(size_bytes, MIB) / MIB;
    if (mib < own_mib) {
        set_lock(F_UNLCK, own_start + (off_t)mib + 1, (off_t)(own_mib - mib));
        own_mib = mib;
    }
}

void ledger_set_short(bool is_short) {
    set_lock(is_short ? F_RDLCK : F_UNLCK, FLAGS_START + own_start, 1);
}

bool ledger_is_other_short(void) {
    struct claims flags = {0};
    add_claims(&flags, FLAGS_START + job_start, FLAGS_START + job_start + JOB_LENGTH);
    return flags.count > 0;
}

#include "core/kernels/proof.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct proof_file {
    struct proof proof;
    uint64_t checksum;
};

static bool path_of(const char *folder, const struct proof *proof, const char *ending,
                    char path[PATH_MAX]) {
    return folder[0] != '\0' &&
           snprintf(path, PATH_MAX, "%s/%s%s", folder, proof->key, ending) < PATH_MAX;
}

bool proof_load(const char *folder, struct proof *proof) {
    char path[PATH_MAX];
    int fd = path_of(folder, proof, "", path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) {
        return false;
    }
    struct proof_file file;
    struct stat status;
    bool is_sound = fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
                    read(fd, &file, sizeof file) == sizeof file &&
                    file.checksum == XXH3_64bits(&file.proof, sizeof file.proof) &&
                    memcmp(file.proof.key, proof->key, sizeof proof->key) == 0;
    close(fd);
    if (is_sound) {
        proof->verdict = file.proof.verdict;
    }
    return is_sound;
}

/* Several ranks may save the same proof at once, so each rank writes its own temporary file and
 * then renames that file into place. */
void proof_save(const char *folder, const struct proof *proof) {
    char path[PATH_MAX];
    char temporary[PATH_MAX];
    if (!path_of(folder, proof, "", path) || !path_of(folder, proof, ".XXXXXX", temporary)) {
        return;
    }
    for (char *slash = temporary; (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(temporary, 0700);
        *slash = '/';
    }
    struct proof_file file;
    memset(&file, 0, sizeof file);
    file.proof = *proof;
    file.checksum = XXH3_64bits(&file.proof, sizeof file.proof);
    int fd = mkstemp(temporary);
    if (fd < 0) {
        return;
    }
    bool is_written = write(fd, &file, sizeof file) == sizeof file;
    if (close(fd) != 0 || !is_written || rename(temporary, path) != 0) {
        unlink(temporary);
    }
}

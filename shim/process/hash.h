/* Includes uthash with memshim's settings. Include this header instead of <uthash.h>.
 *
 * Running out of memory must not end the program, so HASH_ADD can fail. A failed add leaves the
 * entry's `hh.tbl` NULL, and the caller must check for that. */
#ifndef MEMSHIM_SHIM_PROCESS_HASH_H
#define MEMSHIM_SHIM_PROCESS_HASH_H

#include <stdint.h>

#define HASH_NONFATAL_OOM 1
/* Most keys are 8-byte handles or addresses, for which Fibonacci hashing (one multiplication) is
 * good enough. Keys of other lengths use FNV. */
#define HASH_FUNCTION(key, length, hash)                                           \
    do {                                                                           \
        uint64_t hashed_word = 0;                                                  \
        if ((length) == sizeof hashed_word) {                                      \
            memcpy(&hashed_word, key, sizeof hashed_word);                         \
            (hash) = (unsigned)(hashed_word * UINT64_C(0x9e3779b97f4a7c15) >> 40); \
        } else {                                                                   \
            HASH_FNV(key, length, hash);                                           \
        }                                                                          \
    } while (0)
#include <uthash.h>

/* Empties a table whose entries came from malloc, and frees them. */
#define HASH_FREE_ALL(table)                         \
    do {                                             \
        __typeof__(table) entry = (table);           \
        HASH_CLEAR(hh, table);                       \
        while (entry != NULL) {                      \
            __typeof__(table) next = entry->hh.next; \
            free(entry);                             \
            entry = next;                            \
        }                                            \
    } while (0)

#endif

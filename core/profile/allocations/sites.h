/* Where buffers were allocated: a Python line if there is one, and else a native stack.
 *
 * Python tells its line only once it runs again. Until then the buffers belong to a *waiting*
 * site, whose totals then pass to the real one. Since asking is slow, the answer is remembered by
 * the birth's context, which is the launches before it, and a later step finds it there. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_SITES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_SITES_H

#include "core/profile/allocations/census.h"
#include "core/profile/allocations/series.h"

enum { STACK_FRAMES = 48, SITES = 2048, SITE_CONTEXTS = 1 << 14, WAITING_CONTEXTS = 1 << 12 };

struct stack {
    size_t count;
    void *frames[STACK_FRAMES];
};

struct source_line {
    char file[256]; /* empty if it is not known */
    char function[64];
    uint32_t line;
};

enum origin {
    ORIGIN_UNKNOWN,
    ORIGIN_MODULE,  /* made while a torch.nn module was built, loaded or moved */
    ORIGIN_PROGRAM, /* made by the program's own line, outside any constructor */
};

/* The lines are hashed as bytes, so start with {0}. */
struct python_place {
    struct source_line line;   /* the innermost outside PyTorch and the standard library */
    struct source_line caller; /* the innermost outside every installed package */
    enum origin origin;
    uint32_t zero_stage; /* that the libraries on the stack imply */
    enum trainer trainer;
    bool is_in_module;
    struct whereabouts where;
    uint64_t layer_input_bytes;
};

struct site {
    uint64_t key;
    struct python_place place;
    bool in_backward, made_state;
    /* The stack and the role are those of its largest buffer. */
    uint64_t largest_bytes;
    struct stack stack;
    enum role role;
    uint64_t births, live_bytes, moved_bytes;
    uint64_t peak_bytes, peak_tick; /* stale if the tick is not that of the latest peak */
};

/* The first sites are special. Start with {0}. */
enum { SITE_OVERFLOW, SITE_WAITING, SITE_WAITING_IN_BACKWARD, SPECIAL_SITES };

struct sites {
    size_t ordinary_count;
    struct site all[SITES];
    uint16_t by_key[2 * SITES];
    struct {
        uint32_t check;
        uint16_t site, origin, group;
    } by_context[SITE_CONTEXTS];
    size_t waiting_count;
    struct {
        uint64_t context;
        bool in_backward;
    } waiting[WAITING_CONTEXTS];
};

/* Forgets the totals, and keeps the sites. */
void sites_clear(struct sites *sites);
/* The site that this context led to before, or NULL. */
struct site *sites_recall(struct sites *sites, uint64_t context, enum origin *origin,
                          uint16_t *group);
struct site *sites_native(struct sites *sites, const struct stack *stack, bool in_backward,
                          uint64_t context);
struct site *sites_waiting(struct sites *sites, bool in_backward, uint64_t context);
/* Empties the waiting sites. `found` gets their heirs, indexed by in_backward. */
void sites_resolve(struct sites *sites, const struct python_place *place, uint64_t peak_tick,
                   struct site *found[2]);

/* An optimizer's temporaries may be larger than its state, and come from the same line. The site
 * keeps the role of the state. */
static inline void site_set_role(struct site *site, enum role role) {
    site->role = site->made_state && role == ROLE_TEMPORARY ? ROLE_OPTIMIZER : role;
}

/* `peak_tick` is that of the latest peak. */
void site_add_live(struct site *site, int64_t bytes, uint64_t peak_tick);
uint64_t site_peak_bytes(const struct site *site, uint64_t peak_tick);

enum site_measure { BY_PEAK_BYTES, BY_MOVED_BYTES, BY_LIVE_BYTES };

/* Fills `top` with the largest, and returns how many are above zero. */
size_t sites_rank(const struct sites *sites, enum site_measure measure, uint64_t peak_tick,
                  const struct site **top, size_t most);

#endif

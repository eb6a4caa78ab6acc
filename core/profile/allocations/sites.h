/* Call sites: where the profile's buffers were allocated, and how much memory each site accounts
 * for. A site is a Python line if there is one, and otherwise a native stack.
 *
 * The Python line can be read only when the interpreter next runs. Until then new buffers belong to
 * a *waiting* site, whose totals are later transferred to the real site. Reading stacks is slow, so
 * the result is cached under the allocation's *context*, a hash of the launches before it (see
 * profile.h). The same allocation in a later step finds its site in that cache. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_SITES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_SITES_H

#include "core/profile/allocations/census.h"
#include "core/profile/allocations/series.h"

enum { STACK_FRAMES = 48, SITES = 2048, SITE_CONTEXTS = 1 << 14, WAITING_CONTEXTS = 1 << 12 };

/* The return addresses of a native stack. */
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

/* What one reading of Python's stack shows. The two source lines are hashed as raw bytes, so start
 * with {0}. */
struct python_place {
    struct source_line line;   /* the innermost line outside PyTorch and the standard library */
    struct source_line caller; /* the innermost line outside every installed package */
    enum origin origin;
    uint32_t zero_stage; /* the ZeRO stage that the libraries on the stack imply */
    enum trainer trainer;
    bool is_in_module; /* a module's call is in progress */
    struct whereabouts where;
    uint64_t layer_input_bytes; /* the size of the input of the layer at `where` */
};

struct site {
    uint64_t key; /* a hash of the Python lines or of the native stack */
    struct python_place place;
    bool in_backward, made_state; /* `made_state`: the site has allocated optimizer state */
    /* The size, native stack and role of the site's largest buffer. */
    uint64_t largest_bytes;
    struct stack stack;
    enum role role;
    uint64_t births, live_bytes, moved_bytes;
    /* The live bytes at the peak with that tick (series.h defines ticks); read them through
     * site_peak_bytes. */
    uint64_t peak_bytes, peak_tick;
};

/* The first sites are special. SITE_OVERFLOW collects every new site once the table is full, and
 * the other two are the waiting sites. */
enum { SITE_OVERFLOW, SITE_WAITING, SITE_WAITING_IN_BACKWARD, SPECIAL_SITES };

/* Start with {0}. */
struct sites {
    size_t ordinary_count;
    struct site all[SITES];
    uint16_t by_key[2 * SITES]; /* a hash table of indexes into `all`; 0 is a free slot */
    /* A direct-mapped cache from context to site. `check` holds the context's high bits. */
    struct {
        uint32_t check;
        uint16_t site, origin, group;
    } by_context[SITE_CONTEXTS];
    size_t waiting_count;
    /* The contexts to add to that cache when the waiting sites are resolved. */
    struct {
        uint64_t context;
        bool in_backward;
    } waiting[WAITING_CONTEXTS];
};

/* Resets every site's totals, and keeps the sites themselves. */
void sites_clear(struct sites *sites);
/* Returns the site that is cached for this context and sets `origin` and `group` (1 + the index of
 * a module group of census.h, or 0), or returns NULL. */
struct site *sites_recall(struct sites *sites, uint64_t context, enum origin *origin,
                          uint16_t *group);
/* Returns the site of a native stack, adding the site if it is new, and caches it for `context`. */
struct site *sites_native(struct sites *sites, const struct stack *stack, bool in_backward,
                          uint64_t context);
/* Returns the waiting site for an allocation whose Python line has yet to be read. */
struct site *sites_waiting(struct sites *sites, bool in_backward, uint64_t context);
/* Transfers the totals of the waiting sites to the real sites for `place`, and caches those sites
 * for the waiting contexts. `found` receives the real sites, indexed by in_backward. An entry is
 * the SITE_OVERFLOW site, and never NULL, if nothing was waiting or the table is full. */
void sites_resolve(struct sites *sites, const struct python_place *place, uint64_t peak_tick,
                   struct site *found[2]);

/* An optimizer's temporaries may be larger than its state, and come from the same line. The site
 * keeps the role of the state. */
static inline void site_set_role(struct site *site, enum role role) {
    site->role = site->made_state && role == ROLE_TEMPORARY ? ROLE_OPTIMIZER : role;
}

/* Adds `bytes`, negative for a free, to the site's live bytes. Here and below, `peak_tick` is the
 * tick of the job's latest peak. */
void site_add_live(struct site *site, int64_t bytes, uint64_t peak_tick);
/* Returns the bytes that the site held at the job's peak. */
uint64_t site_peak_bytes(const struct site *site, uint64_t peak_tick);

enum site_measure { BY_PEAK_BYTES, BY_MOVED_BYTES, BY_LIVE_BYTES };

/* Fills `top` with up to `most` sites in descending order of `measure`, leaving out sites that
 * measure zero. Returns the number of sites. */
size_t sites_rank(const struct sites *sites, enum site_measure measure, uint64_t peak_tick,
                  const struct site **top, size_t most);

#endif

#include "shim/frameworks/cudnn_roles.h"

#include "core/checks.h"
#include "shim/process/hash.h"

/* Attention's graphs have about this many tensors, counting those that are never stored. */
enum { MOST_TENSORS = 96 };

struct roles {
    const void *descriptor;
    bool is_tensor, is_full;
    size_t count;
    int64_t ids[MOST_TENSORS];
    bool may_write[MOST_TENSORS];
    UT_hash_handle hh;
};

static struct roles *all;
static bool has_lost_some; /* for want of memory, so that no role is sure */

static struct roles *find(const void *descriptor) {
    struct roles *roles = NULL;
    HASH_FIND_PTR(all, &descriptor, roles);
    return roles;
}

static struct roles *find_or_add(const void *descriptor) {
    struct roles *roles = find(descriptor);
    if (roles == NULL && (roles = calloc(1, sizeof *roles)) != NULL) {
        roles->descriptor = descriptor;
        HASH_ADD_PTR(all, descriptor, roles);
        if (roles->hh.tbl == NULL) {
            free(roles);
            roles = NULL;
        }
    }
    has_lost_some |= roles == NULL;
    return roles;
}

static size_t index_of(const struct roles *roles, int64_t id) {
    size_t index = 0;
    while (index < roles->count && roles->ids[index] != id) {
        index++;
    }
    return index;
}

static void add(struct roles *roles, int64_t id, bool may_write) {
    size_t index = index_of(roles, id);
    roles->is_full |= index == MOST_TENSORS;
    if (index < MOST_TENSORS) {
        roles->count += index == roles->count;
        roles->ids[index] = id;
        roles->may_write[index] |= may_write;
    }
}

void cudnn_roles_forget(const void *descriptor) {
    ASSERT_LOCKED();
    struct roles *roles = find(descriptor);
    if (roles != NULL) {
        HASH_DEL(all, roles);
        free(roles);
    }
}

void cudnn_roles_name_tensor(const void *tensor, int64_t id) {
    ASSERT_LOCKED();
    struct roles *roles = find_or_add(tensor);
    if (roles != NULL) {
        roles->is_tensor = true;
        add(roles, id, false);
    }
}

void cudnn_roles_inherit(const void *descriptor, const void *from, bool is_input) {
    ASSERT_LOCKED();
    const struct roles *source = find(from);
    struct roles *roles = source != NULL ? find_or_add(descriptor) : NULL;
    for (size_t i = 0; roles != NULL && i < source->count; i++) {
        add(roles, source->ids[i], source->may_write[i] || (source->is_tensor && !is_input));
        roles->is_full |= source->is_full;
    }
}

bool cudnn_roles_only_reads(const void *plan, int64_t id) {
    ASSERT_LOCKED();
    const struct roles *roles = find(plan);
    size_t index = roles != NULL ? index_of(roles, id) : 0;
    return roles != NULL && !roles->is_full && !has_lost_some && index < roles->count &&
           !roles->may_write[index];
}

#include "work/user_object.h"

#include <stdlib.h>

struct CUuserObject_st {
    void *argument;
    CUhostFn destroy;
    uint64_t references;
};

struct holder {
    struct op op;
    CUuserObject object;
    unsigned count;
};

/* CUDA forbids the destructor to call the driver, so it is safe to run it with the lock held. */
static void release(CUuserObject object, unsigned count) {
    object->references -= count;
    if (object->references == 0) {
        object->destroy(object->argument);
        free(object);
    }
}

static bool run(struct op *op, struct toucher *toucher, uint64_t *time_ns) {
    (void)op;
    (void)toucher;
    (void)time_ns;
    return true;
}

static void retain_held(struct op *op) {
    ((struct holder *)op)->object->references += ((struct holder *)op)->count;
}

static void release_held(struct op *op) {
    release(((struct holder *)op)->object, ((struct holder *)op)->count);
}

struct op *user_object_holder(CUuserObject object, unsigned count, bool takes_over) {
    static const struct op_type type = {
        .run = run, .cloned = retain_held, .destroyed = release_held};
    struct holder *holder = op_create(&type, sizeof *holder);
    holder->object = object;
    holder->count = count;
    object->references += takes_over ? 0 : count;
    return &holder->op;
}

CUresult cuUserObjectCreate(CUuserObject *object, void *argument, CUhostFn destroy,
                            unsigned references, unsigned flags) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(destroy != NULL && references > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            CUDA_ERROR_INVALID_VALUE);
    *object = sim_alloc(sizeof **object);
    **object = (struct CUuserObject_st){argument, destroy, references};
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(object != NULL && count > 0 && count <= object->references, CUDA_ERROR_INVALID_VALUE);
    release(object, count);
    return CUDA_SUCCESS;
}

/* CUDA user objects, which are reference-counted objects with a destructor. A graph, each copy of
 * the graph, and each unfinished launch hold references to the graph's user objects. */
#ifndef SIMGPU_USER_OBJECT_H
#define SIMGPU_USER_OBJECT_H

#include "work/queue.h"

/* Returns an op that only holds `count` references to the object until the op is destroyed. If
 * `takes_over` is true, the op takes the caller's references and adds none. */
struct op *user_object_holder(CUuserObject object, unsigned count, bool takes_over);

#endif

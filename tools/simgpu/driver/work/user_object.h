/* User objects: a graph, its copies and its launches keep them alive. */
#ifndef SIMGPU_USER_OBJECT_H
#define SIMGPU_USER_OBJECT_H

#include "work/queue.h"

/* An op that does nothing but hold references, which are new unless it takes the caller's over. */
struct op *user_object_holder(CUuserObject object, unsigned count, bool takes_over);

#endif

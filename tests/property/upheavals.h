/* The random actions that disturb memshim's state without writing to a buffer themselves. They
 * create and destroy contexts, captures and threads, lock and move pages through memshim.h, and
 * register buffers as a network library would. model.c mixes these actions with its own. */
#ifndef MEMSHIM_TESTS_PROPERTY_UPHEAVALS_H
#define MEMSHIM_TESTS_PROPERTY_UPHEAVALS_H

#include "tests/property/model.h"

/* Takes one such action at random. Actions that need a buffer use `buffer`. */
void upheavals_act(struct actor *actor, const struct buffer *buffer);

#endif

/* Actions that change no buffer's bytes by themselves: they make and destroy contexts, captures,
 * threads, pins and registrations. */
#ifndef MEMSHIM_TESTS_PROPERTY_UPHEAVALS_H
#define MEMSHIM_TESTS_PROPERTY_UPHEAVALS_H

#include "tests/property/model.h"

void upheavals_act(struct actor *actor, const struct buffer *buffer);

#endif

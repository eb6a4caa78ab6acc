/* Reads PyTorch's tensors, under the terms of objects.h. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_TENSORS_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_TENSORS_H

#include "core/base.h"

struct tensor {
    uint64_t address, size_bytes, elements, dimensions;
};

typedef void visit_tensor(const struct tensor *tensor, void *context);

/* The rest may be called only between these. They turn off __torch_function__, through which the
 * program's code would run. False if PyTorch is not there. */
bool tensors_begin(void);
void tensors_end(void);

/* Visits the GPU tensors that are the object, or that it wraps or contains. An object is read once
 * between tensors_begin and tensors_end. The visitor must not call this function. */
void tensors_visit(void *object, visit_tensor *visit, void *context);
uint64_t tensors_bytes(void *object);
/* Whether autograd is recording this call of the model, which it is not under torch.no_grad. */
bool tensors_are_recorded(void *model);
bool tensors_needs_gradient(void *object);
void *tensors_gradient(void *object);

#endif

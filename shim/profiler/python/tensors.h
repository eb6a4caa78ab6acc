/* Finds the device address and size of PyTorch tensors from their Python objects, for the census.
 * Wrapper subclasses, such as quantised or distributed tensors, are resolved to the plain tensors
 * inside them. The rules of objects.h apply here too, so none of the program's code runs. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_TENSORS_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_TENSORS_H

#include "core/base.h"

struct tensor {
    uint64_t address, size_bytes, elements, dimensions;
};

typedef void visit_tensor(const struct tensor *tensor, void *context);

/* The other functions may be called only between these two. tensors_begin disables
 * __torch_function__, through which the program's code could run, and tensors_end restores it.
 * tensors_begin returns false if PyTorch is not loaded, and tensors_end must not be called then. */
bool tensors_begin(void);
void tensors_end(void);

/* Calls `visit` for the object if it is a GPU tensor, and otherwise for each GPU tensor that the
 * object wraps or contains. Each object is read only once between tensors_begin and tensors_end,
 * and the result is cached. A nested list or dict that has been visited in that time is skipped.
 * `visit` must not call this function. */
void tensors_visit(void *object, visit_tensor *visit, void *context);
/* Returns the size of a tensor's GPU memory, or 0 if the object is not a tensor. */
uint64_t tensors_bytes(void *object);
/* Returns whether autograd is recording the current call of the model. Under torch.no_grad, for
 * example, the result is false. */
bool tensors_are_recorded(void *model);
/* Returns whether the object is a tensor with requires_grad set. */
bool tensors_needs_gradient(void *object);
/* Returns the `grad` of a leaf tensor, or NULL if there is none or the object is not a leaf
 * tensor. */
void *tensors_gradient(void *object);

#endif

#include "shim/profiler/python/tensors.h"
#include "shim/process/hash.h"
#include "shim/profiler/python/objects.h"

#include <stdlib.h>

/* This is deep enough for an optimizer's state, which is a dictionary of dictionaries that hold
 * lists or wrapper tensors. */
enum { DEEPEST_NESTING = 4 };

/* A cache entry. In `objects` it describes an object that has been read, and the tensors that were
 * found in the object. In `classes` it describes a tensor class. */
struct seen {
    const void *object;
    size_t first, count; /* the object's range of found.items */
    bool dispatches;     /* the class has a __torch_dispatch__ of its own */
    UT_hash_handle hh;
};

static struct seen *objects, *classes;
static struct {
    struct tensor *items;
    size_t count, room;
} found;

/* The functions and descriptors of PyTorch's C base class. Calling them directly bypasses any
 * override in a subclass. */
static struct {
    void *base, *guard, *no_dispatch, *data_address, *core;
    void *data_ptr, *storage_offset, *is_cuda, *nbytes, *itemsize, *ndim;
    void *requires_grad, *is_leaf, *grad;
} torch;

static void *call(void *function, void *argument) {
    return function != NULL
               ? objects_keep(python.PyObject_CallFunctionObjArgs(function, argument, NULL))
               : NULL;
}

bool tensors_begin(void) {
    void *core = objects_entry(python.PyImport_GetModuleDict(), "torch._C");
    torch.base = objects_field(core, "TensorBase") ?: objects_field(core, "_TensorBase");
    torch.no_dispatch = objects_field(core, "_disabled_torch_dispatch_impl");
    torch.data_address = objects_field(core, "_data_address");
    torch.core = core;
#define FIND(name) torch.name = objects_attribute(torch.base, #name)
    FIND(data_ptr);
    FIND(storage_offset);
    FIND(is_cuda);
    FIND(nbytes);
    FIND(itemsize);
    FIND(ndim);
    FIND(requires_grad);
    FIND(is_leaf);
    FIND(grad);
    torch.guard =
        torch.base != NULL ? call(objects_field(core, "DisableTorchFunction"), NULL) : NULL;
    void *enter = objects_attribute(torch.guard, "__enter__");
    call(enter, NULL);
    return enter != NULL;
}

void tensors_end(void) {
    void *leave = python.PyObject_GetAttrString(torch.guard, "__exit__");
    call(leave, NULL);
    objects_keep(leave);
    HASH_FREE_ALL(objects);
    HASH_FREE_ALL(classes);
    free(found.items);
    found = (__typeof__(found)){0};
}

static bool is_tensor(void *object) {
    void *type = objects_type(object);
    return type != NULL && python.PyType_IsSubtype(type, torch.base) != 0;
}

static uint64_t number(void *integer) {
    uint64_t value = integer != NULL ? python.PyLong_AsUnsignedLongLong(integer) : 0;
    value = python.PyErr_Occurred() == NULL ? value : 0;
    python.PyErr_Clear();
    return value;
}

static bool is_true(void *value) {
    return value != NULL && python.PyObject_IsTrue(value) == 1;
}

/* Returns whether the object is a tensor whose boolean property `descriptor` is true. */
static bool is_so(void *descriptor, void *object) {
    return is_tensor(object) && is_true(objects_get(descriptor, object));
}

/* Returns the table's entry for the object, and adds the entry if it is new. Returns NULL if malloc
 * fails. */
static struct seen *see(struct seen **table, const void *object, bool *is_new) {
    struct seen *entry = NULL;
    HASH_FIND_PTR(*table, &object, entry);
    *is_new = entry == NULL && (entry = calloc(1, sizeof *entry)) != NULL;
    if (*is_new) {
        entry->object = object;
        HASH_ADD_PTR(*table, object, entry);
        if (entry->hh.tbl == NULL) {
            free(entry);
            return NULL;
        }
    }
    return entry;
}

/* Returns whether the tensor's class has its own __torch_dispatch__. If so, even asking for the
 * tensor's size or device may run the program's code. */
static bool dispatches(void *tensor) {
    bool is_new = false;
    struct seen *class = see(&classes, objects_type(tensor), &is_new);
    if (class != NULL && is_new) {
        void *method = objects_inherited(tensor, "__torch_dispatch__");
        class->dispatches = method != NULL && method != torch.no_dispatch;
    }
    return class == NULL || class->dispatches;
}

/* Appends a plain tensor to `found`. Returns false if the tensor is empty.
 *
 * data_ptr would make a copy-on-write tensor copy its memory. The releases of PyTorch that have
 * such tensors also have _data_address, which does not copy, so that function is preferred. */
static bool read_plain(void *object) {
    uint64_t element_bytes = number(objects_get(torch.itemsize, object));
    uint64_t start = number(call(torch.data_address ?: torch.data_ptr, object));
    uint64_t size_bytes = start != 0 ? number(objects_get(torch.nbytes, object)) : 0;
    if (size_bytes == 0 || element_bytes == 0) {
        return false;
    }
    if (torch.data_address != NULL) {
        start += element_bytes * number(call(torch.storage_offset, object));
    }
    if (found.count == found.room) {
        struct tensor *items = realloc(found.items, (2 * found.room + 64) * sizeof *items);
        if (items == NULL) {
            return true;
        }
        found.items = items;
        found.room = 2 * found.room + 64;
    }
    found.items[found.count++] = (struct tensor){start, size_bytes, size_bytes / element_bytes,
                                                 number(objects_get(torch.ndim, object))};
    return true;
}

static struct seen *read_object(void *object, int depth);

/* Appends a tensor's GPU memory to `found`. A wrapper, such as a quantised tensor, has no memory of
 * its own, so its fields are searched. The fields of an empty tensor are searched too, because
 * DeepSpeed leaves a parameter empty and keeps its shard in a field. */
static void read_tensor(void *object, int depth) {
    bool is_wrapper = dispatches(object);
    if (!is_wrapper && (!is_so(torch.is_cuda, object) || read_plain(object))) {
        return;
    }
    void *local =
        is_wrapper ? objects_slot(object, "_local_tensor") ?: objects_field(object, "_local_tensor")
                   : NULL;
    if (local != NULL) {
        read_object(local, depth + 1);
        return;
    }
    FOR_EACH_VALUE (value, objects_fields(object)) {
        if (is_wrapper || is_tensor(value)) {
            read_object(value, depth + 1);
        }
    }
}

/* Reads an object unless it has been read before, and returns its cache entry, or NULL. If a
 * wrapper refers to an object that has already been read, that object's tensors are not counted
 * again. */
static struct seen *read_object(void *object, int depth) {
    bool is_new = false;
    struct seen *entry =
        object != NULL && depth <= DEEPEST_NESTING ? see(&objects, object, &is_new) : NULL;
    if (entry == NULL || !is_new) {
        return entry;
    }
    entry->first = found.count;
    if (is_tensor(object)) {
        read_tensor(object, depth);
    } else {
        FOR_EACH_VALUE (value, object) {
            read_object(value, depth + 1);
        }
    }
    entry->count = found.count - entry->first;
    return entry;
}

static void visit_within(void *object, int depth, visit_tensor *visit, void *context) {
    if (is_tensor(object)) {
        const struct seen *entry = read_object(object, 0);
        for (size_t i = 0; entry != NULL && i < entry->count; i++) {
            visit(&found.items[entry->first + i], context);
        }
        return;
    }
    void *values = depth < DEEPEST_NESTING ? objects_values(object) : NULL;
    bool is_new = depth == 0;
    if (values != NULL && depth > 0) {
        see(&objects, object, &is_new);
    }
    FOR_EACH_VALUE (value, is_new ? values : NULL) {
        visit_within(value, depth + 1, visit, context);
    }
}

void tensors_visit(void *object, visit_tensor *visit, void *context) {
    visit_within(object, 0, visit, context);
}

static void add_bytes(const struct tensor *tensor, void *total) {
    *(uint64_t *)total += tensor->size_bytes;
}

uint64_t tensors_bytes(void *object) {
    uint64_t total = 0;
    tensors_visit(is_tensor(object) ? object : NULL, add_bytes, &total);
    return total;
}

/* Compiled code runs inside the forward method of an autograd.Function, which turns off recording
 * even in training. That state is recognized because forward-mode differentiation is off too,
 * outside inference mode. The model's `training` flag then decides. */
bool tensors_are_recorded(void *model) {
    if (is_true(call(objects_field(torch.core, "is_grad_enabled"), NULL))) {
        return true;
    }
    void *forward_mode = call(objects_field(torch.core, "_is_fwd_grad_enabled"), NULL);
    void *inference_mode = call(objects_field(torch.core, "is_inference_mode_enabled"), NULL);
    void *training = objects_field(model, "training");
    return forward_mode != NULL && !is_true(forward_mode) && !is_true(inference_mode) &&
           objects_type(training) == objects_type(forward_mode) && is_true(training);
}

bool tensors_needs_gradient(void *object) {
    return is_so(torch.requires_grad, object);
}

/* PyTorch warns if the `grad` of a tensor that is not a leaf is read. */
void *tensors_gradient(void *object) {
    return is_so(torch.is_leaf, object) ? objects_get(torch.grad, object) : NULL;
}

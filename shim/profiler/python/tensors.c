#include "shim/profiler/python/tensors.h"
#include "shim/profiler/python/objects.h"

/* As an optimizer's state is a dictionary of dictionaries, of lists or of wrappers. */
enum { DEEPEST_NESTING = 4 };

static void *base, *guard;

bool tensors_begin(void) {
    void *core = objects_entry(python.PyImport_GetModuleDict(), "torch._C");
    void *disabler = objects_field(core, "DisableTorchFunction");
    base = objects_field(core, "TensorBase") ?: objects_field(core, "_TensorBase");
    guard = base != NULL && disabler != NULL
                ? objects_keep(python.PyObject_CallFunctionObjArgs(disabler, NULL))
                : NULL;
    void *enter = objects_attribute(guard, "__enter__");
    if (enter != NULL) {
        objects_keep(python.PyObject_CallFunctionObjArgs(enter, NULL));
    }
    return enter != NULL;
}

void tensors_end(void) {
    void *leave = python.PyObject_GetAttrString(guard, "__exit__");
    if (leave != NULL) {
        objects_keep(python.PyObject_CallFunctionObjArgs(leave, NULL));
    }
    objects_keep(leave);
}

static bool is_tensor(void *object) {
    void *type = objects_type(object);
    return type != NULL && python.PyType_IsSubtype(type, base) != 0;
}

/* Both go through the base class, past whatever a subclass overrides. */
static uint64_t number(void *tensor, const char *method) {
    void *function = objects_attribute(base, method);
    void *result = function != NULL
                       ? objects_keep(python.PyObject_CallFunctionObjArgs(function, tensor, NULL))
                       : NULL;
    uint64_t value = result != NULL ? python.PyLong_AsUnsignedLongLong(result) : 0;
    value = python.PyErr_Occurred() == NULL ? value : 0;
    python.PyErr_Clear();
    return value;
}

static void *property(void *tensor, const char *name) {
    void *get = objects_attribute(objects_attribute(base, name), "__get__");
    return get != NULL && is_tensor(tensor)
               ? objects_keep(python.PyObject_CallFunctionObjArgs(get, tensor, NULL))
               : NULL;
}

static bool is_so(void *tensor, const char *name) {
    void *value = property(tensor, name);
    return value != NULL && python.PyObject_IsTrue(value) == 1;
}

/* A wrapper, such as a quantised tensor, has no bytes of its own. */
static void visit_within(void *object, int depth, visit_tensor *visit, void *context) {
    if (is_tensor(object)) {
        if (!is_so(object, "is_cuda")) {
            return;
        }
        struct tensor tensor = {number(object, "data_ptr"), 0, number(object, "numel"),
                                number(object, "dim")};
        tensor.size_bytes = tensor.elements * number(object, "element_size");
        if (tensor.address != 0) {
            visit(&tensor, context);
            return;
        }
        void *local = objects_attribute(object, "_local_tensor");
        if (local != NULL && depth < DEEPEST_NESTING) {
            visit_within(local, depth + 1, visit, context);
            return;
        }
        object = objects_fields(object);
    }
    FOR_EACH_VALUE (value, depth < DEEPEST_NESTING ? object : NULL) {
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

bool tensors_needs_gradient(void *object) {
    return is_so(object, "requires_grad");
}

/* PyTorch warns if any other tensor is asked. */
void *tensors_gradient(void *object) {
    return is_so(object, "is_leaf") ? property(object, "grad") : NULL;
}

#include "shim/profiler/python/objects.h"
#include "shim/lookup/driver.h"

#include <dlfcn.h>

/* Python's type flags: Py_TPFLAGS_LIST_SUBCLASS and its relatives, and Py_TPFLAGS_HEAPTYPE. */
enum {
    IS_LIST = 1 << 25,
    IS_TUPLE = 1 << 26,
    IS_TEXT = 1 << 28,
    IS_DICTIONARY = 1 << 29,
    IS_HEAP_TYPE = 1 << 9
};

/* Python's Py_tp_descr_get, the slot of a descriptor's __get__. */
enum { SLOT_GET = 54 };

struct python python;

static void *none, *type_of_types, *type_of_members;

/* The state that lasts from objects_begin to objects_end. */
static struct {
    void *kept; /* a list of every reference that has been handed out */
    void *exception[3];
    bool collected_garbage;
    void *of_classes; /* type.__dict__, whose descriptors bypass a class's metaclass */
} reading;

bool objects_find_python(void) {
    bool has_all = (none = dlsym_real()(RTLD_DEFAULT, "_Py_NoneStruct")) != NULL &&
                   (type_of_types = dlsym_real()(RTLD_DEFAULT, "PyType_Type")) != NULL &&
                   (type_of_members = dlsym_real()(RTLD_DEFAULT, "PyMemberDescr_Type")) != NULL;
#define FIND(result, name, parameters) \
    has_all = has_all && (python.name = dlsym_real()(RTLD_DEFAULT, #name)) != NULL;
    PYTHON_FUNCTIONS(FIND)
    dlerror();
    return has_all;
}

void objects_begin(void) {
    python.PyErr_Fetch(&reading.exception[0], &reading.exception[1], &reading.exception[2]);
    reading.collected_garbage = python.PyGC_Disable() != 0;
    reading.kept = python.PyList_New(0);
    reading.of_classes = objects_attribute(type_of_types, "__dict__");
}

void objects_end(void) {
    python.Py_DecRef(reading.kept);
    reading.kept = NULL;
    if (reading.collected_garbage) {
        python.PyGC_Enable();
    }
    python.PyErr_Restore(reading.exception[0], reading.exception[1], reading.exception[2]);
}

/* Keeps a borrowed object alive until objects_end, and returns the object. On failure, clears
 * Python's error and returns NULL. */
static void *hold(void *borrowed) {
    if (borrowed == NULL || reading.kept == NULL ||
        python.PyList_Append(reading.kept, borrowed) != 0) {
        python.PyErr_Clear();
        return NULL;
    }
    return borrowed;
}

void *objects_keep(void *object) {
    void *held = hold(object);
    python.Py_DecRef(object);
    return held != none ? held : NULL;
}

/* The reference to the class can be released at once, because the object keeps its class alive. */
void *objects_type(void *object) {
    void *type = object != NULL ? python.PyObject_Type(object) : NULL;
    python.Py_DecRef(type);
    return type;
}

static unsigned long flags_of(void *object) {
    void *type = objects_type(object);
    return type != NULL ? python.PyType_GetFlags(type) : 0;
}

void *objects_attribute(void *object, const char *name) {
    return object != NULL ? objects_keep(python.PyObject_GetAttrString(object, name)) : NULL;
}

void *objects_entry(void *dictionary, const char *key) {
    return (flags_of(dictionary) & IS_DICTIONARY) != 0
               ? hold(python.PyDict_GetItemString(dictionary, key))
               : NULL;
}

void *objects_fields(void *object) {
    return object != NULL ? objects_keep(python.PyObject_GenericGetDict(object, NULL)) : NULL;
}

void *objects_field(void *object, const char *name) {
    return objects_entry(objects_fields(object), name);
}

void *objects_get(void *descriptor, void *object) {
    void *(*get)(void *, void *, void *) =
        descriptor != NULL && object != NULL
            ? python.PyType_GetSlot(objects_type(descriptor), SLOT_GET)
            : NULL;
    return get != NULL ? objects_keep(get(descriptor, object, objects_type(object))) : NULL;
}

static void *item_of(void *mapping, const char *key) {
    return mapping != NULL ? objects_keep(python.PyMapping_GetItemString(mapping, key)) : NULL;
}

static void *of_class(void *type, const char *name) {
    return objects_get(item_of(reading.of_classes, name), type);
}

void *objects_inherited(void *object, const char *name) {
    FOR_EACH_VALUE (type, of_class(objects_type(object), "__mro__")) {
        void *found = item_of(of_class(type, "__dict__"), name);
        if (found != NULL) {
            return found;
        }
    }
    return NULL;
}

void *objects_slot(void *object, const char *name) {
    void *descriptor = objects_inherited(object, name);
    return objects_type(descriptor) == type_of_members ? objects_get(descriptor, object) : NULL;
}

void *objects_local(void *frame, const char *name) {
    return item_of(objects_attribute(frame, "f_locals"), name);
}

void *objects_keys(void *dictionary) {
    return (flags_of(dictionary) & IS_DICTIONARY) != 0
               ? objects_keep(python.PyDict_Keys(dictionary))
               : NULL;
}

/* Subclasses of list and tuple that are defined in Python are refused, because iterating over one
 * might run the program's code. */
void *objects_values(void *container) {
    unsigned long flags = flags_of(container);
    if ((flags & IS_DICTIONARY) != 0) {
        return objects_keep(python.PyDict_Values(container));
    }
    return (flags & (IS_LIST | IS_TUPLE)) != 0 && (flags & IS_HEAP_TYPE) == 0
               ? objects_keep(python.PySequence_List(container))
               : NULL;
}

void *objects_at(void *list, size_t index) {
    return list != NULL && (ssize_t)index < python.PyList_Size(list)
               ? python.PyList_GetItem(list, (ssize_t)index)
               : NULL;
}

const char *objects_text(void *text) {
    void *bytes = (flags_of(text) & IS_TEXT) != 0
                      ? objects_keep(python.PyUnicode_EncodeFSDefault(text))
                      : NULL;
    return bytes != NULL ? python.PyBytes_AsString(bytes) : "";
}

const char *objects_class_name(void *object) {
    return objects_text(of_class(objects_type(object), "__name__"));
}

void *objects_refer(void *object) {
    void *reference = object != NULL ? python.PyWeakref_NewRef(object, NULL) : NULL;
    python.PyErr_Clear();
    return reference;
}

void *objects_follow(void *reference) {
    return reference != NULL ? objects_keep(python.PyObject_CallFunctionObjArgs(reference, NULL))
                             : NULL;
}

void *weak_set_at(const struct weak_set *known, size_t index) {
    return objects_follow(known->references[index]);
}

bool weak_set_drop_dead(struct weak_set *known) {
    size_t count = 0;
    for (size_t i = 0; i < known->count; i++) {
        if (weak_set_at(known, i) != NULL) {
            known->references[count++] = known->references[i];
        } else {
            python.Py_DecRef(known->references[i]);
        }
    }
    bool has_changed = count < known->count;
    known->count = count;
    return has_changed;
}

bool weak_set_add(struct weak_set *known, void *object) {
    for (size_t i = 0; i < known->count; i++) {
        if (weak_set_at(known, i) == object) {
            return false;
        }
    }
    void *reference = known->count < COUNT(known->references) ? objects_refer(object) : NULL;
    if (reference != NULL) {
        known->references[known->count++] = reference;
    }
    return reference != NULL;
}

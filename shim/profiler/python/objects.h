/* Reads Python objects for the other files in this folder. memshim does not link against Python: it
 * looks up functions of the stable ABI at run time, so one build works with Python 3.10 and later.
 * Objects may be read only on Python's main thread, with the GIL, between objects_begin and
 * objects_end, and without memshim's lock.
 *
 * Nothing here runs the program's code or changes its objects. So an attribute of one of the
 * program's objects is never looked up in the usual way, which could call a property or
 * __getattr__. The garbage collector is also disabled while objects are read, so that no finaliser
 * runs.
 *
 * Every function that takes an object accepts NULL. A function returns NULL, 0 or "" for a NULL
 * object and after any error, so calls can be nested without checks. Returned objects are borrowed
 * references that stay valid until objects_end. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_OBJECTS_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_OBJECTS_H

#include "core/base.h"

#include <sys/types.h>

/* The Python functions that memshim calls, all of which are in the stable ABI of Python 3.10.
 * Objects are passed as opaque pointers. */
#define PYTHON_FUNCTIONS(X)                                     \
    X(int, Py_IsInitialized, (void))                            \
    X(int, Py_AddPendingCall, (int (*call)(void *), void *))    \
    X(int, Py_AtExit, (void (*call)(void)))                     \
    X(void *, PyEval_GetFrame, (void))                          \
    X(int, PyFrame_GetLineNumber, (void *frame))                \
    X(void *, PyFrame_GetCode, (void *frame))                   \
    X(int, PyGC_Disable, (void))                                \
    X(int, PyGC_Enable, (void))                                 \
    X(void *, PyType_GetSlot, (void *type, int slot))           \
    X(void, PyErr_Fetch, (void **, void **, void **))           \
    X(void, PyErr_Restore, (void *, void *, void *))            \
    X(void *, PyImport_GetModuleDict, (void))                   \
    X(void *, PyObject_GetAttrString, (void *, const char *))   \
    X(void *, PyObject_GenericGetDict, (void *, void *))        \
    X(void *, PyObject_CallFunctionObjArgs, (void *, ...))      \
    X(void *, PyObject_Type, (void *object))                    \
    X(int, PyObject_IsTrue, (void *object))                     \
    X(int, PyType_IsSubtype, (void *type, void *base))          \
    X(unsigned long, PyType_GetFlags, (void *type))             \
    X(void *, PyMapping_GetItemString, (void *, const char *))  \
    X(void *, PyDict_GetItemString, (void *, const char *))     \
    X(void *, PyDict_Keys, (void *dictionary))                  \
    X(void *, PyDict_Values, (void *dictionary))                \
    X(void *, PyList_New, (ssize_t size))                       \
    X(int, PyList_Append, (void *list, void *item))             \
    X(ssize_t, PyList_Size, (void *list))                       \
    X(void *, PyList_GetItem, (void *list, ssize_t index))      \
    X(void *, PySequence_List, (void *sequence))                \
    X(unsigned long long, PyLong_AsUnsignedLongLong, (void *))  \
    X(void *, PyUnicode_EncodeFSDefault, (void *text))          \
    X(char *, PyBytes_AsString, (void *bytes))                  \
    X(void *, PyWeakref_NewRef, (void *object, void *callback)) \
    X(void, Py_DecRef, (void *object))                          \
    X(void *, PyErr_Occurred, (void))                           \
    X(void, PyErr_Clear, (void))

#define DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
struct python {
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
};

extern struct python python;

/* Fills in `python`, and returns whether the process has all of those functions. This takes the
 * dynamic loader's lock. */
bool objects_find_python(void);

/* A Python exception that is pending at objects_begin is saved, and objects_end restores it. */
void objects_begin(void);
void objects_end(void);

/* Takes ownership of a new reference, which objects_end releases. Returns the object, or NULL if
 * the object is None. */
void *objects_keep(void *object);
/* Returns getattr(object, name). Use this only on objects whose class is Python's or PyTorch's own,
 * such as Python frames and code objects. */
void *objects_attribute(void *object, const char *name);
/* objects_fields returns the object's own __dict__, and objects_field returns one entry of that
 * dictionary. */
void *objects_fields(void *object);
void *objects_field(void *object, const char *name);
/* Returns dictionary[key], or NULL if the key is missing or the object is not a dict. */
void *objects_entry(void *dictionary, const char *key);
/* Returns the class attribute `name`, from the first class in the object's method resolution order
 * that defines it. A descriptor is returned without being called. */
void *objects_inherited(void *object, const char *name);
/* Returns the value of a member that the object's class lists in __slots__. */
void *objects_slot(void *object, const char *name);
/* Returns descriptor.__get__(object). The descriptor must be implemented in C. */
void *objects_get(void *descriptor, void *object);
/* Returns a local variable of a Python frame. */
void *objects_local(void *frame, const char *name);
void *objects_type(void *object);
/* objects_keys returns a list of a dict's keys. objects_values returns a list of a dict's values,
 * or of the items of a built-in list or tuple. Both return NULL for any other object. */
void *objects_keys(void *dictionary);
void *objects_values(void *container);
/* Returns list[index], or NULL if the index is past the end. */
void *objects_at(void *list, size_t index);
/* Returns a Python string as a C string, or "" if the object is not a string. */
const char *objects_text(void *text);
const char *objects_class_name(void *object);

/* Iterates over objects_values(container), with `item` as the loop variable. */
#define FOR_EACH_VALUE(item, container)                 \
    for (struct {                                       \
             void *list;                                \
             size_t at;                                 \
         } item##_in = {objects_values(container), 0};  \
         item##_in.list != NULL; item##_in.list = NULL) \
        for (void *item = NULL; (item = objects_at(item##_in.list, item##_in.at++)) != NULL;)

/* objects_refer returns a new weak reference, which the caller owns and which outlasts objects_end.
 * objects_follow returns the reference's object, or NULL if the object has been destroyed. */
void *objects_refer(void *object);
void *objects_follow(void *reference);

/* A small set of weak references, which does not keep its objects alive. Start with {0}. */
struct weak_set {
    size_t count;
    void *references[32];
};

/* Both functions return whether the set changed. Adding to a full set does nothing. */
bool weak_set_add(struct weak_set *known, void *object);
bool weak_set_drop_dead(struct weak_set *known);
/* Returns the object at `index`, or NULL if the object has been destroyed. */
void *weak_set_at(const struct weak_set *known, size_t index);

#endif

/* Reads Python's objects through its stable ABI, on the main thread and with the GIL.
 *
 * Nothing here runs the program's code or changes its objects. So an attribute of the program's own
 * objects is never looked up in the usual way, which could call a property or __getattr__, and the
 * garbage collector is off meanwhile, so that no finaliser runs.
 *
 * Every function accepts NULL, and returns NULL or 0 for it and for any error. What it returns is
 * borrowed until objects_end. Call them without the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_OBJECTS_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_OBJECTS_H

#include "core/base.h"

#include <sys/types.h>

/* All are in the stable ABI of Python 3.10. An object is only ever a pointer here. */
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

/* Returns whether the process has all of those. It takes the loader's lock. */
bool objects_find_python(void);

/* A Python exception that is pending at objects_begin is saved, and objects_end restores it. */
void objects_begin(void);
void objects_end(void);

/* Takes over a new reference. */
void *objects_keep(void *object);
/* Only for objects whose class is Python's or PyTorch's own, such as frames and code. */
void *objects_attribute(void *object, const char *name);
/* The object's own __dict__, and an entry of that. */
void *objects_fields(void *object);
void *objects_field(void *object, const char *name);
void *objects_entry(void *dictionary, const char *key);
/* An entry of the first class in the object's method resolution order that has it. */
void *objects_inherited(void *object, const char *name);
/* A member that its class lists in __slots__. */
void *objects_slot(void *object, const char *name);
/* Calls a descriptor that is written in C. */
void *objects_get(void *descriptor, void *object);
void *objects_local(void *frame, const char *name);
void *objects_type(void *object);
/* A list of a dictionary's keys; and of its values, or of a plain list's or tuple's items. */
void *objects_keys(void *dictionary);
void *objects_values(void *container);
/* NULL past the end of the list. */
void *objects_at(void *list, size_t index);
/* Empty if it is not a string. */
const char *objects_text(void *text);
const char *objects_class_name(void *object);

#define FOR_EACH_VALUE(item, container)                 \
    for (struct {                                       \
             void *list;                                \
             size_t at;                                 \
         } item##_in = {objects_values(container), 0};  \
         item##_in.list != NULL; item##_in.list = NULL) \
        for (void *item = NULL; (item = objects_at(item##_in.list, item##_in.at++)) != NULL;)

/* A new weak reference, which the caller owns; and its object, or NULL if that has died. */
void *objects_refer(void *object);
void *objects_follow(void *reference);

/* Objects that are known without being kept alive. Start with {0}. */
struct acquaintances {
    size_t count;
    void *references[32];
};

/* Each returns whether the set changed. */
bool acquaintances_add(struct acquaintances *known, void *object);
bool acquaintances_drop_dead(struct acquaintances *known);
/* NULL if it has died. */
void *acquaintances_at(const struct acquaintances *known, size_t index);

#endif

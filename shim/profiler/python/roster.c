#include "shim/profiler/python/roster.h"
#include "shim/profiler/python/objects.h"

#include <stdio.h>
#include <string.h>

enum { DEEPEST_WRAPPER = 4, CLASS_NAME_LETTERS = MODEL_NAME_BYTES - 16 };

static struct {
    void *reference; /* a weak reference; NULL if the index is free */
    uint64_t met_at; /* the value of `meetings` when the model was added or first called */
} members[CENSUS_MODELS];
static uint64_t meetings;

/* Returns the module that this wrapper contains, or NULL if the module is not a wrapper.
 * DistributedDataParallel is recognized by its `reducer` field. */
static void *wrapped_by(void *module) {
    void *children = objects_field(module, "_modules");
    return objects_field(module, "reducer") != NULL ? objects_entry(children, "module")
                                                    : objects_entry(children, "_orig_mod");
}

void *roster_unwrap(void *module) {
    void *inner = NULL;
    for (int depth = 0; depth < DEEPEST_WRAPPER && (inner = wrapped_by(module)) != NULL; depth++) {
        module = inner;
    }
    return module;
}

void *roster_at(size_t index) {
    return objects_follow(members[index].reference);
}

static void drop(size_t index) {
    python.Py_DecRef(members[index].reference);
    members[index].reference = NULL;
}

static bool is_uncalled_and_empty(const struct census *census, size_t index) {
    return !census->models[index].has_run && census->models[index].parameter_bytes == 0;
}

bool roster_drop_dead(const struct census *census) {
    bool has_changed = false;
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        if (members[i].reference != NULL && roster_at(i) == NULL) {
            has_changed |= !is_uncalled_and_empty(census, i);
            drop(i);
        }
    }
    return has_changed;
}

/* Returns the module's index, or CENSUS_MODELS if the module is not in the roster. Pass NULL to
 * find a free index. */
static size_t index_of(void *module) {
    size_t index = 0;
    while (index < CENSUS_MODELS && roster_at(index) != module) {
        index++;
    }
    return index;
}

static size_t count_members(const struct census *census, bool have_run) {
    size_t count = 0;
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        count += members[i].reference != NULL && census->models[i].has_run == have_run;
    }
    return count;
}

/* Adds the module at a free index. Returns the index, or CENSUS_MODELS on failure. */
static size_t enrol(struct census *census, void *module) {
    size_t index = index_of(NULL);
    if (index == CENSUS_MODELS) {
        return index;
    }
    drop(index);
    members[index].reference = objects_refer(module);
    members[index].met_at = ++meetings;
    census->models[index] = (struct census_model){0};
    return members[index].reference != NULL ? index : CENSUS_MODELS;
}

/* Returns whether there is room for another model that has not been called. A program that moves
 * its layers to the GPU one by one can fill the roster. The oldest uncalled module in which no
 * census has found parameters is then dropped. */
static bool make_room_for_uncalled(const struct census *census) {
    if (count_members(census, false) < CENSUS_MODELS - CALLED_MODELS) {
        return true;
    }
    size_t indexes[CENSUS_MODELS];
    for (size_t i = roster_order(census, indexes); i-- > 0;) {
        if (is_uncalled_and_empty(census, indexes[i])) {
            drop(indexes[i]);
            return true;
        }
    }
    return false;
}

bool roster_add_uncalled(struct census *census, void *module) {
    return objects_inherited(module, "_wrapped_call_impl") != NULL &&
           index_of(module) == CENSUS_MODELS && make_room_for_uncalled(census) &&
           enrol(census, module) < CENSUS_MODELS;
}

uint16_t roster_find_called(const struct census *census, void *module) {
    size_t index = index_of(module);
    return index < CENSUS_MODELS && census->models[index].has_run ? (uint16_t)(index + 1) : 0;
}

bool roster_add_called(struct census *census, void *module) {
    if (roster_find_called(census, module) != 0 || count_members(census, true) == CALLED_MODELS) {
        return false;
    }
    size_t index = index_of(module);
    index = index < CENSUS_MODELS ? index : enrol(census, module);
    if (index == CENSUS_MODELS) {
        return false;
    }
    members[index].met_at = ++meetings;
    census->models[index].has_run = true;
    roster_name(census, index);
    return true;
}

/* Models that have been called come first, so that a container that was only moved to the GPU does
 * not merge them into one model. Otherwise the newer model comes first, since it may contain older
 * models. */
static bool precedes(const struct census *census, size_t one, size_t other) {
    return census->models[one].has_run != census->models[other].has_run
               ? census->models[one].has_run
               : members[one].met_at > members[other].met_at;
}

size_t roster_order(const struct census *census, size_t indexes[CENSUS_MODELS]) {
    size_t count = 0;
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        if (members[i].reference == NULL) {
            continue;
        }
        size_t at = count++;
        for (; at > 0 && precedes(census, i, indexes[at - 1]); at--) {
            indexes[at] = indexes[at - 1];
        }
        indexes[at] = i;
    }
    return count;
}

static bool is_taken(const struct census *census, const char *name) {
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        if (members[i].reference != NULL && strcmp(census->models[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

void roster_name(struct census *census, size_t index) {
    if (census->models[index].name[0] != '\0') {
        return;
    }
    const char *class_name = objects_class_name(roster_at(index));
    char name[MODEL_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", CLASS_NAME_LETTERS, class_name);
    for (int number = 2; is_taken(census, name); number++) {
        snprintf(name, sizeof name, "%.*s #%d", CLASS_NAME_LETTERS, class_name, number);
    }
    memcpy(census->models[index].name, name, sizeof name);
}

#include "core/pager/memory/hints.h"

#include <stdlib.h>
#include <utlist.h>

/* Returns the highest importance among the hints that overlap the page, or the default if there is
 * none. */
static float importance_of(const struct hints *hints, const struct page *page) {
    const struct pages *pages = hints->pages;
    uint64_t start = pages_address(pages, page);
    float importance = -1;
    const struct hint *hint = NULL;
    DL_FOREACH (hints->all, hint) {
        if (!hint->is_pin && hint->start < start + pages->view.page_bytes && start < hint->end) {
            importance = MAX(importance, hint->importance);
        }
    }
    return importance >= 0 ? importance : DEFAULT_IMPORTANCE;
}

static void apply(struct hints *hints, const struct hint *hint, int sign) {
    struct pages *pages = hints->pages;
    FOR_EACH_PAGE (page, pages, hint->start, hint->end) {
        if (hint->is_pin) {
            pages_lock_on_device(pages, page, sign);
        }
        pages_hint(pages, page, sign, importance_of(hints, page));
    }
}

static void drop(struct hints *hints, struct hint *hint) {
    DL_DELETE(hints->all, hint);
    apply(hints, hint, -1);
    free(hint);
}

static bool add(struct hints *hints, struct hint wanted) {
    struct hint *hint = malloc(sizeof *hint);
    if (hint == NULL) {
        return false;
    }
    struct hint *old = hints->all;
    while (old != NULL &&
           (old->start != wanted.start || old->end != wanted.end || old->is_pin != wanted.is_pin)) {
        old = old->next;
    }
    *hint = wanted;
    DL_APPEND(hints->all, hint);
    apply(hints, hint, 1);
    if (old != NULL) {
        drop(hints, old);
    }
    return true;
}

bool hints_add_pin(struct hints *hints, uint64_t start, uint64_t end) {
    return add(hints, (struct hint){.start = start, .end = end, .is_pin = true});
}

bool hints_add_importance(struct hints *hints, uint64_t start, uint64_t end, float importance) {
    return add(hints, (struct hint){.start = start, .end = end, .importance = importance});
}

static void remove_within(struct hints *hints, uint64_t start, uint64_t end, bool only_pins) {
    bool is_hinted = false;
    if (hints->all != NULL && start < end) {
        FOR_EACH_PAGE (page, hints->pages, start, end) {
            is_hinted |= page->hints > 0;
        }
    }
    struct hint *hint = NULL;
    struct hint *next = NULL;
    DL_FOREACH_SAFE (is_hinted ? hints->all : NULL, hint, next) {
        if (hint->start < end && start < hint->end && (hint->is_pin || !only_pins)) {
            drop(hints, hint);
        }
    }
}

void hints_remove_pins(struct hints *hints, uint64_t start, uint64_t end) {
    remove_within(hints, start, end, true);
}

void hints_remove_all(struct hints *hints, uint64_t start, uint64_t end) {
    remove_within(hints, start, end, false);
}

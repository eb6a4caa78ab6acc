/* Tests of each policy's exact evictions on fixed traces. The simulated device holds three pages
 * and moves no data. */
#include "policies/table.h"

#include <criterion/criterion.h>
#include <string.h>

enum { PAGES = 26, CAPACITY = 3 };

static enum readiness always_ready(const void *cache, uint32_t page) {
    (void)cache;
    (void)page;
    return PAGE_READY;
}

/* Replays a trace in which each letter is a use of a page, and returns the evicted pages in order.
 * If `foresees` is true, the policy is told each page's next use. */
static const char *victims_of(const struct policy *policy, const char *trace, bool foresees) {
    static char victims[64];
    struct policy_view view = {
        .page_count = PAGES, .page_bytes = MIB, .capacity = CAPACITY, .readiness = always_ready};
    void *state = policy->create(&view);
    bool resident[PAGES] = {0};
    size_t held = 0;
    size_t count = 0;
    for (const char *at = trace; *at != '\0'; at++) {
        uint32_t page = (uint32_t)(*at - 'a');
        view.now++;
        if (!resident[page] && held++ >= CAPACITY) {
            uint32_t victim = policy->victim(state);
            cr_assert(resident[victim]);
            resident[victim] = false;
            policy->update(
                state, victim,
                (struct page_facts){.place = PLACE_HOST, .importance = DEFAULT_IMPORTANCE});
            victims[count++] = (char)('a' + victim);
        }
        resident[page] = true;
        const char *next = strchr(at + 1, *at);
        uint64_t due = view.now + (next != NULL ? (uint64_t)(next - at) : 100 + page);
        policy->update(state, page,
                       (struct page_facts){.place = PLACE_DEVICE,
                                           .used_now = true,
                                           .next_use = {foresees ? due : 0, false},
                                           .importance = DEFAULT_IMPORTANCE});
    }
    policy->destroy(state);
    victims[count] = '\0';
    return victims;
}

Test(policies, lru_evicts_the_page_unused_longest) {
    cr_assert_str_eq(victims_of(&policy_lru, "abcdabcd", false), "abcda");
    cr_assert_str_eq(victims_of(&policy_lru, "aaaabcde", false), "ab");
    cr_assert_str_eq(victims_of(&policy_lru, "abcad", false), "b");
}

Test(policies, importance_keeps_a_much_used_page_until_it_is_old) {
    cr_assert_str_eq(victims_of(&policy_importance, "aaaabcde", false), "bc");
    cr_assert_str_eq(victims_of(&policy_importance, "aabcdefg", false), "bcda");
}

Test(policies, predict_evicts_the_page_needed_last) {
    cr_assert_str_eq(victims_of(&policy_predict, "abcdabcd", true), "cb");
}

Test(policies, predict_is_lru_until_it_has_predictions) {
    cr_assert_str_eq(victims_of(&policy_predict, "abcdabcd", false), "abcda");
}

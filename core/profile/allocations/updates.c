#include "core/profile/allocations/updates.h"

void updates_add(struct update_tally *tally, unsigned maker) {
    if (tally->is_paused) {
        return;
    }
    uint64_t bit = UINT64_C(1) << maker;
    if (tally->steps == 0 || maker == tally->opener || maker == tally->latest ||
        (tally->newcomers & bit) != 0) {
        uint64_t taken_back = tally->newcomers & ~bit;
        tally->steps = tally->steps + 1 - (uint64_t)__builtin_popcountll(taken_back);
        tally->revisions += taken_back != 0;
        tally->partners = (tally->partners | taken_back) & ~bit;
        tally->newcomers = 0;
        tally->opener = maker;
    } else if ((tally->partners & bit) == 0) {
        tally->newcomers |= bit;
        tally->steps++;
    }
    tally->latest = maker;
}

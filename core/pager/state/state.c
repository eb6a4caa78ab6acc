#include "core/pager/state/state.h"

void state_suspend_moves(struct pager *pager, bool is_suspended) {
    bool was_blind = pager->timeline.blind;
    pager->timeline.blind = is_suspended || pager->is_blind_for_good;
    FOR_EACH_SPACE (space, pager) {
        if (is_suspended && !was_blind) {
            migrator_give_up_all(&space->migrator);
            space_map_all(space);
        }
    }
}

bool state_stop_moves(struct pager *pager) {
    bool is_news = !pager->is_blind_for_good;
    pager->is_blind_for_good = true;
    state_suspend_moves(pager, true);
    return is_news;
}

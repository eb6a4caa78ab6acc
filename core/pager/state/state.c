#include "core/pager/state/state.h"

void state_update_capacities(struct pager *pager) {
    FOR_EACH_SPACE (space, pager) {
        space->pages.view.capacity = frames_capacity(&space->pages.frames, TIER_DEVICE);
    }
}

void state_suspend_moves(struct pager *pager, bool is_suspended) {
    bool was_suspended = pager->timeline.are_moves_suspended;
    pager->timeline.are_moves_suspended = is_suspended || pager->has_stopped_moves;
    FOR_EACH_SPACE (space, pager) {
        if (is_suspended && !was_suspended) {
            migrator_give_up_all(&space->migrator);
            space_map_all(space);
        }
    }
}

bool state_stop_moves(struct pager *pager) {
    bool is_news = !pager->has_stopped_moves;
    pager->has_stopped_moves = true;
    state_suspend_moves(pager, true);
    return is_news;
}

"""The mutants of policies/, and of the code that finds the step and measures the rates."""

from mutants import Mutant

PREDICT = "policies/predict/predict.c"
RECORD = "policies/predict/record.c"
OUTLINE = "policies/predict/outline.c"
COVER = "policies/predict/cover.c"
PLAN = "policies/predict/plan.c"
AGENDA = "policies/predict/agenda.c"
PACE = "core/pager/measure/pace.c"
HISTORY = "core/pager/measure/history.c"
SCHEDULE = "policies/predict/schedule.c"


def unit(name, path, old, new):
    return Mutant(name, "unit", path, old, new)


POLICY_MUTANTS = [
    unit("duplex-copies-are-apart", PACE, "span->notes[PACE_NOTE_IS_DUPLEX] ?", "false ?"),
    unit("remaps-are-averaged", PACE, "pace->remaps += pace->remaps <", "pace->remaps = 1 <"),
    unit("use-in-place-is-not-compute", PACE, "* pace->view->costs.in_place_ns", "* 0"),
    unit("short-launches-lead-further", PACE, "if (view->period == 0) {", "if (true) {"),
    unit("peaks-fade", HISTORY, "+ excess * 3 / 4", ""),
    unit("the-history-grows", HISTORY, "RING_DOUBLE(&history->use_ring, history->uses);", ""),
    unit("slots-shift", OUTLINE, "(int64_t)slot->start + launches", "(int64_t)slot->start"),
    unit("lru-follows-uses", "policies/lru.c", "facts.used_now,", "false,"),
    unit("importance-counts-uses", "policies/importance.c", "MAX(entry->uses, 1)", "1"),
    unit("unpredicted-pages-leave", PREDICT, "return is_later ?", "return false ?"),
    unit("a-passing-page-is-not-fetched", PREDICT, "!stays_on_host(predict, entry)", "true"),
    unit("use-in-place", PREDICT, "|| leaves_before(predict, entry->due);", ";"),
    unit("repeated-reads-fetch", PREDICT, "if (link_bytes > page_bytes)", "if (false)"),
    unit("other-pages-leave", PREDICT, "purpose < PURPOSES && best == NULL", "false"),
    unit("rent-lapses", PREDICT, "oldest->last_use > entry->rented_at", "false"),
    unit("pages-are-recalled", RECORD, "use->page == page ?", "false ?"),
    unit("deaths-are-recorded", RECORD, "end_gap(record, use, true);", ""),
    unit("a-changed-page-is-not-clean", RECORD, "facts->is_clean &= !use->was_changed;", ""),
    unit("the-record-grows", RECORD, "RING_DOUBLE(ring, record->uses);", ""),
    unit("compute-time-is-outlined", OUTLINE, "time_ns += launch.compute_ns;", ""),
    unit("pages-that-die-soon-stay", OUTLINE, "group->pages = (uint32_t)most;", ""),
    unit("one-copy-is-cheaper", COVER, "kind == IDLE_DIRTY ? 2 : 1", "1"),
    unit("clean-pages-need-no-copy", COVER, "kind != IDLE_CLEAN ? count : 0", "count"),
    unit("coming-pages-are-chosen", COVER, "(int32_t)((float)group->pages * share)", "0"),
    unit("a-fetch-needs-room", PLAN, "MAX(slots[slot].room - slack, 0)", "INT16_MAX"),
    unit("evictions-give-way", PLAN, "plan->evictions = MIN(plan->evictions, missing);", ""),
    unit("late-evictions-go-on", PLAN, "if (has_time &&", "if ("),
    unit("remaps-are-counted", PLAN, "MAX(costs.remap_ns, 1)", "1"),
    unit("duplex-is-counted", PLAN, "both_ns * (1 - alone_ns / duplex_ns)", "0"),
    unit("pinning-is-bounded", PLAN, "batch - cover->on_host;", "INT16_MAX;"),
    unit("in-place-for-late-evictions", PLAN, "out_ns >= fetches * costs->evict_ns", "false"),
    unit("in-place-needs-a-backlog", PLAN, "(has_backlog &&", "("),
    unit("a-full-card-keeps-its-pages", PLAN, "now->room <= 0 &&", "false &&"),
    unit("one-move-a-launch", AGENDA, "entry->place != PLACE_NONE ? now : 0", "0"),
    unit("overdue-pages-are-forgotten", SCHEDULE, "agenda_forget_overdue(agenda);", ""),
    unit("pages-follow-a-drift", SCHEDULE, "agenda_shift(agenda, launches);", ""),
    unit("plans-are-renewed", SCHEDULE, "is_old && schedule->plan_credit >= 0", "false"),
    unit("a-long-step-is-found", "core/steps.c", "follows && ring_is_full(&steps->ring)", "false"),
    unit("a-pause-is-no-step", "core/pager/measure/history.c", "> history->unseen_at", "> 0"),
    unit(
        "a-loop-of-one-kernel",
        "core/pager/measure/history.c",
        "steps_lengthen(&history->steps, gap);",
        "",
    ),
]

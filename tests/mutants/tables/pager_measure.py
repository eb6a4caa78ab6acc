"""The mutants of the code that finds the step and measures rates."""

from mutant import Mutant

MUTANTS = [
    # Speed mechanisms
    Mutant("peaks-fade", "unit", "core/pager/measure/history.c", "+ excess * 3 / 4", ""),
    Mutant(
        "the-history-grows",
        "unit",
        "core/pager/measure/history.c",
        "RING_DOUBLE(&history->use_ring, history->uses);",
        "",
    ),
    Mutant(
        "a-pause-is-no-step", "unit", "core/pager/measure/history.c", "> history->unseen_at", "> 0"
    ),
    Mutant(
        "a-loop-of-one-kernel",
        "unit",
        "core/pager/measure/history.c",
        "steps_lengthen(&history->steps, gap);",
        "",
    ),
    Mutant(
        "duplex-copies-are-apart",
        "unit",
        "core/pager/measure/pace.c",
        "span->notes[PACE_NOTE_IS_DUPLEX] ?",
        "false ?",
    ),
    Mutant(
        "remaps-are-averaged",
        "unit",
        "core/pager/measure/pace.c",
        "pace->remaps += pace->remaps <",
        "pace->remaps = 1 <",
    ),
    Mutant(
        "use-in-place-is-not-compute",
        "unit",
        "core/pager/measure/pace.c",
        "* pace->view->costs.in_place_ns",
        "* 0",
    ),
    Mutant(
        "short-launches-lead-further",
        "unit",
        "core/pager/measure/pace.c",
        "if (view->period == 0) {",
        "if (true) {",
    ),
    Mutant(
        "use-in-place-is-timed",
        "slowdown",
        "core/pager/measure/slowdown.c",
        "return link_bytes >= TIMED_IN_PLACE_BYTES || is_link_busy;",
        "return false;",
    ),
    Mutant(
        "a-long-step-is-found",
        "unit",
        "core/steps.c",
        "follows && ring_is_full(&steps->ring)",
        "false",
    ),
]

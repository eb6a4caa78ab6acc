#include "tools/memshim/report/ranks.h"

/* If the ranks' times in collectives differ by less than this fraction of a step, the difference is
 * treated as noise. */
static const double LEAST_SHARE_OF_STEP = 0.05;

/* A collective's kernel starts when its own rank reaches the collective, and cannot finish until
 * the last rank does. The slowest rank is therefore the rank that spends the least time in
 * collectives. */
void ranks_mark_slowest(json_t *reports) {
    json_t *slowest = NULL;
    double least = 0;
    double most = 0;
    size_t i = 0;
    json_t *report = NULL;
    json_array_foreach(reports, i, report) {
        double seconds = reader_number(report, "collectives.seconds_per_step");
        if (seconds < 0) {
            return;
        }
        if (slowest == NULL || seconds < least) {
            slowest = report;
            least = seconds;
        }
        most = MAX(most, seconds);
    }
    double step_seconds = reader_number(slowest, "steps.steady_seconds");
    if (step_seconds > 0 && most - least >= LEAST_SHARE_OF_STEP * step_seconds) {
        json_object_set_new(slowest, "waited_for",
                            json_sprintf("The other ranks wait for rank %s: their collectives last "
                                         "up to %s longer in each step.",
                                         cell_count(reader_number(slowest, "config.rank")).text,
                                         cell_seconds(most - least).text));
    }
}

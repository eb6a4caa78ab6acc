#include "tools/memshim/top/view.h"
#include "core/profile/allocations/series.h"
#include "core/text.h"
#include "tools/memshim/report/reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define STALE_SECONDS 15
#define TREND_SHARE 0.1

enum {
    JOB_ROWS = 9,
    LABEL_COLUMNS = 9,
    FIGURE_COLUMNS = 26,
    TREND_STEPS = 4,
    LEVELS = 8,
    PLAIN = 0,
    BOLD = 1
};

#define SIZE(object, path) cell_size(reader_number(object, path)).text

static const struct shown_role {
    enum role role;
    const char *name;
    char letter;
    int colour;
} roles[] = {
    {ROLE_PARAMETER, "parameters", 'P', 34},
    {ROLE_GRADIENT, "gradients", 'G', 31},
    {ROLE_OPTIMIZER, "optimizer", 'O', 35},
    {ROLE_ACTIVATION, "activations", 'A', 36},
    {ROLE_OTHER, "other", 'o', 33},
    {ROLE_UNMANAGED, "unmanaged", 'u', 37},
    {ROLE_UNCLASSIFIED, "unclassified", '#', 32},
};

static struct view view;
static int column, row;

/* Prints text on the current line, truncated at the window's edge. A non-ASCII character is assumed
 * to be two columns wide, except for the block elements (U+2580 to U+259F) that put_trend draws. */
__attribute__((format(printf, 2, 3))) static void put(int colour, const char *format, ...) {
    char text[sizeof(struct cell)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t length = 0;
    for (uint32_t code = 0; text[length] != '\0' && row < view.rows;) {
        int bytes = MAX(text_character(text + length, &code), 1);
        column += code < 0x80 || code >> 5 == 0x2580 >> 5 ? 1 : 2;
        if (column > view.columns) {
            break;
        }
        length += (size_t)bytes;
    }
    if (view.has_colours && colour != PLAIN) {
        printf("\033[%dm%.*s\033[m", colour, (int)length, text);
    } else {
        printf("%.*s", (int)length, text);
    }
}

static void end_line(void) {
    column = 0;
    if (++row < view.rows) {
        putchar('\n');
    }
}

static double bytes_of(const json_t *side, const struct shown_role *shown) {
    return MAX(reader_number(side, role_field(shown->role).text), 0);
}

/* Draws the memory bar of the device or the host. Each role has a letter, dots stand for memory
 * that is held but is in no tensor, and spaces fill the rest of the limit. */
static void put_bar(const json_t *side) {
    int width = MIN(view.columns, 120) - LABEL_COLUMNS - FIGURE_COLUMNS - 2;
    double held = reader_number(side, "held_bytes");
    double whole = MAX(MAX(reader_number(side, "limit_bytes"), held), 1);
    double sum = 0;
    int drawn = 0;
    put(PLAIN, "[");
    for (const struct shown_role *shown = roles; shown < roles + COUNT(roles); shown++) {
        sum = MIN(sum + bytes_of(side, shown), whole);
        for (; drawn < (int)(sum / whole * width + 0.5); drawn++) {
            put(shown->colour, "%c", shown->letter);
        }
    }
    for (; drawn < width; drawn++) {
        put(PLAIN, "%c", drawn < (int)(held / whole * width + 0.5) ? '.' : ' ');
    }
    put(PLAIN, "]");
}

static void print_side(const char *label, const json_t *side) {
    put(PLAIN, "  %-7s", label);
    put_bar(side);
    put(PLAIN, " %10s of %s", SIZE(side, "held_bytes"), SIZE(side, "limit_bytes"));
    end_line();
    put(PLAIN, "%*s", LABEL_COLUMNS, "");
    for (const struct shown_role *shown = roles; shown < roles + COUNT(roles); shown++) {
        if (bytes_of(side, shown) >= MAX(reader_number(side, "held_bytes") / 200, 1)) {
            put(shown->colour, "%s", shown->name);
            put(PLAIN, " %s ", cell_size(bytes_of(side, shown)).text);
        }
    }
    end_line();
}

static double mean_of(const json_t *times, size_t first) {
    double sum = 0;
    for (size_t i = first; i < first + TREND_STEPS; i++) {
        sum += json_number_value(json_array_get(times, i));
    }
    return sum / TREND_STEPS;
}

static void put_trend(const json_t *times) {
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char marks[LEVELS] = {'_', '.', ',', '-', '=', '+', '*', '#'};
    size_t count = json_array_size(times);
    if (count >= 2 * (size_t)TREND_STEPS) {
        double ratio =
            mean_of(times, count - TREND_STEPS) / mean_of(times, count - 2 * (size_t)TREND_STEPS);
        put(PLAIN, ", %s",
            ratio > 1 + TREND_SHARE   ? "slowing"
            : ratio < 1 - TREND_SHARE ? "speeding up"
                                      : "steady");
    }
    double longest = 1e-9;
    for (size_t i = 0; i < count; i++) {
        longest = MAX(longest, json_number_value(json_array_get(times, i)));
    }
    put(PLAIN, " ");
    size_t room = (size_t)MAX(view.columns - column, 0);
    for (size_t i = saturating_sub(count, room); i < count; i++) {
        size_t level =
            (size_t)(MAX(json_number_value(json_array_get(times, i)), 0) / longest * (LEVELS - 1) +
                     0.5);
        if (view.has_unicode) {
            put(PLAIN, "%s", blocks[level]);
        } else {
            put(PLAIN, "%c", marks[level]);
        }
    }
}

static void print_steps(const json_t *steps) {
    const json_t *times = reader_at(steps, "latest_seconds");
    put(PLAIN, "  step   %s", cell_count(reader_number(steps, "count")).text);
    if (json_array_size(times) > 0) {
        put(PLAIN, ", the last in %s",
            cell_seconds(json_number_value(json_array_get(times, json_array_size(times) - 1)))
                .text);
    }
    if (reader_number(steps, "steady_speed") >= 0) {
        put(PLAIN, ", %s of full speed", cell_percent(reader_number(steps, "steady_speed")).text);
    }
    put_trend(times);
    end_line();
}

static void print_stall(const json_t *stall) {
    static const char *const causes[][2] = {
        {"link", ": PCIe is busy nearly all the time"},
        {"bursts", ": near the peak, tensors cannot move fast enough"},
        {"no_overlap", ": nothing can move during "}};
    put(PLAIN, "  stall  ");
    if (json_is_object(stall)) {
        put(PLAIN, "%s of the time", cell_percent(reader_number(stall, "share")).text);
    } else {
        put(PLAIN, "none");
    }
    for (size_t i = 0; i < COUNT(causes); i++) {
        if (strcmp(reader_text(stall, "cause").text, causes[i][0]) == 0) {
            put(PLAIN, "%s%s", causes[i][1], reader_text(stall, "kernel").text);
        }
    }
    end_line();
}

/* A job updates its sample only while it makes CUDA calls. The PCIe rates in a stale sample no
 * longer apply, so the sample's age is shown instead. */
static void print_job(const json_t *job) {
    double age = reader_number(job, "age_seconds");
    put(BOLD, "%s", cell_count(reader_number(job, "pid")).text);
    put(PLAIN, "  rank %s  %s%s  ", cell_count(reader_number(job, "rank")).text,
        reader_text(job, "card").text,
        json_is_true(reader_at(job, "simulated")) ? " (modelled)" : "");
    struct cell command = reader_text(job, "command");
    const char *slash = memrchr(command.text, '/', strcspn(command.text, " "));
    put(BOLD, "%s", slash != NULL ? slash + 1 : command.text);
    end_line();
    print_side("card", reader_at(job, "device"));
    print_side("host", reader_at(job, "host"));
    if (age > STALE_SECONDS) {
        put(PLAIN, "  idle   or waiting for %.0f s; the figures shown are that old", age);
    } else {
        put(PLAIN, "  PCIe   %s/s to the card, %s/s to the host",
            SIZE(job, "pcie.to_device_bytes_per_second"),
            SIZE(job, "pcie.to_host_bytes_per_second"));
    }
    end_line();
    print_steps(reader_at(job, "steps"));
    print_stall(reader_at(job, "stall"));
}

void view_print(const json_t *jobs, struct view wanted) {
    view = wanted;
    column = row = 0;
    size_t count = json_array_size(jobs);
    size_t shown = MIN(count, (size_t)MAX((view.rows - 1) / JOB_ROWS, 1));
    if (count == 0) {
        put(PLAIN, "None of your jobs is running under memshim.");
    } else {
        put(PLAIN, "%zu job%s under memshim", count, count > 1 ? "s" : "");
    }
    if (shown < count) {
        put(PLAIN, "; %zu shown, since the window has too few rows", shown);
    }
    end_line();
    for (size_t i = 0; i < shown; i++) {
        end_line();
        print_job(json_array_get(jobs, i));
    }
}

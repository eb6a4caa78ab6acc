/* memshim top: a live view of the current user's jobs. On a terminal it redraws once a second.
 * Otherwise it prints one sample, as text or as JSON. jobs.h reads the samples, and view.h formats
 * them. */
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/top/jobs.h"
#include "tools/memshim/top/view.h"

#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ENTER_SCREEN "\033[?1049h\033[?25l"
#define CLEAR_SCREEN "\033[H\033[J"
#define LEAVE_SCREEN "\033[?25h\033[?1049l"

enum { REFRESH_MS = 1000, PLAIN_COLUMNS = 100, PLAIN_ROWS = 24 };

static const char help[] =
    "usage: memshim top [--json]\n\n"
    "Shows your running jobs: memory on the card and the host, PCIe traffic, steps and stalls.\n"
    "Press q to quit. If the output is not a terminal, top prints one sample and exits.\n\n"
    "  --json  print one sample as JSON\n";

/* The last signal received, or 0. SIGWINCH is not recorded: it only interrupts poll, which causes a
 * redraw. */
static volatile sig_atomic_t caught;

static void note_signal(int number) {
    caught = number == SIGWINCH ? caught : number;
}

static bool writes_unicode(void) {
    return setlocale(LC_CTYPE, "") != NULL && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

static void draw(void) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    json_t *jobs = jobs_sample();
    fputs(CLEAR_SCREEN, stdout);
    view_print(jobs, (struct view){size.ws_col ?: PLAIN_COLUMNS, size.ws_row ?: PLAIN_ROWS,
                                   getenv("NO_COLOR") == NULL, writes_unicode()});
    json_decref(jobs);
    fflush(stdout);
}

static bool is_asked_to_leave(bool has_keys) {
    char key = 0;
    struct pollfd keys = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    return poll(&keys, 1, REFRESH_MS) > 0 &&
           (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q');
}

/* Redraws the jobs until the user presses q or a signal is caught, and then restores the terminal's
 * screen and settings. */
static void watch(void) {
    struct termios before;
    bool has_keys = tcgetattr(STDIN_FILENO, &before) == 0;
    if (has_keys) {
        struct termios raw = before;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    fputs(ENTER_SCREEN, stdout);
    do {
        draw();
    } while (caught == 0 && !is_asked_to_leave(has_keys) && caught == 0);
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    if (has_keys) {
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    }
}

static int run_on_screen(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    static char frame[1 << 16];
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    for (size_t i = 0; i < COUNT(signals); i++) {
        sigaction(signals[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
    }
    for (watch(); caught == SIGTSTP; watch()) {
        caught = 0;
        raise(SIGSTOP);
    }
    return 0;
}

int command_top(int count, char **arguments) {
    bool wants_json = count == 1 && strcmp(arguments[0], "--json") == 0;
    if (count > 0 && is_help(arguments[0])) {
        fputs(help, stdout);
        return 0;
    }
    if (count > 0 && !wants_json) {
        text_say("top takes only --json; see `memshim top --help`");
        return EXIT_USAGE;
    }
    if (!wants_json && isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0) {
        return run_on_screen();
    }
    json_t *all = json_pack("{s:o}", "jobs", jobs_sample());
    if (wants_json) {
        json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        view_print(json_object_get(all, "jobs"),
                   (struct view){PLAIN_COLUMNS, INT_MAX, false, writes_unicode()});
    }
    json_decref(all);
    return 0;
}

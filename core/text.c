#include "core/text.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct size_text text_size(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    while (value >= 1024 && unit + 1 < COUNT(units)) {
        value /= 1024;
        unit++;
    }
    struct size_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, value, units[unit]);
    return result;
}

struct size_text text_time(double nanoseconds) {
    struct size_text result;
    bool is_short = nanoseconds < 1e9;
    snprintf(result.text, sizeof result.text, is_short ? "%.1f ms" : "%.2f s",
             nanoseconds / (is_short ? 1e6 : 1e9));
    return result;
}

int text_character(const char *text, uint32_t *code) {
    const unsigned char *bytes = (const unsigned char *)text;
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0x80 ? 2 : 1;
    *code = bytes[0] & (length == 1 ? 0x7fU : 0xffU >> (length + 1));
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    uint32_t smallest = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    /* Reject overlong encodings, code points beyond Unicode, and surrogates (U+D800 to U+DFFF). */
    bool valid = bytes[0] >= 0xc2 && bytes[0] <= 0xf4 && *code >= smallest && *code <= 0x10ffff &&
                 *code >> 11 != 0x1b;
    return length == 1 || valid ? length : 0;
}

/* Returns whether the code point is a C0 or C1 control, DEL, a line or paragraph separator, or a
 * bidirectional embedding, override or isolate. */
static bool steers(uint32_t code) {
    return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void text_make_harmless(char *text) {
    while (*text != '\0') {
        uint32_t code = 0;
        int length = text_character(text, &code);
        if (length == 0 || steers(code)) {
            memset(text, '?', (size_t)MAX(length, 1));
        }
        text += MAX(length, 1);
    }
}

/* Linux sends SIGPIPE and SIGXFSZ to the thread that wrote. So this thread blocks both during the
 * write, and then consumes the signal that the write raised. A signal that was already pending
 * belongs to the program, and is left pending. */
ssize_t text_write(int fd, const void *text, size_t length) {
    sigset_t signals;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    sigpending(&pending);
    ssize_t written = write(fd, text, length);
    int cause = errno;
    int raised = written < 0 && cause == EFBIG ? SIGXFSZ : SIGPIPE;
    if (written != (ssize_t)length && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return written;
}

void text_say(const char *format, ...) {
    int saved_errno = errno;
    char line[1024] = "memshim: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    text_make_harmless(line);
    length = strlen(line);
    line[length++] = '\n';
    text_write(STDERR_FILENO, line, length);
    errno = saved_errno;
}

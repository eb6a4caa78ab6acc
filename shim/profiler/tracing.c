#include "shim/profiler/tracing.h"
#include "core/profile/report/trace.h"
#include "core/text.h"
#include "shim/process/files.h"
#include "shim/profiler/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* This is about the largest trace that Perfetto can open in a browser. */
#define LARGEST_TRACE_BYTES (256 * MIB)

enum { MARK_EVERY_LAUNCHES = 8 };

bool tracing_is_on;

static struct trace trace;
static char path[PATH_MAX];
static uint64_t written_bytes, started_ns;
static bool has_stopped, marked_backward;

/* Appends the first `length` bytes of the buffer and the JSON ending. The file is opened for each
 * write, because the program may close file descriptors that it did not open. */
static bool write_with_ending(size_t length) {
    memcpy(trace.text + length, TRACE_ENDING, strlen(TRACE_ENDING));
    return files_write(path, O_CREAT | O_NONBLOCK | (written_bytes == 0 ? O_TRUNC : 0),
                       written_bytes, trace.text, length + strlen(TRACE_ENDING));
}

/* Makes the file valid JSON again after a write ran out of space. Each event is one line, so this
 * retries with about half as many lines each time, until they fit together with the ending. A file
 * that cannot hold even the trace's opening is removed. */
static void cut_short(size_t length) {
    const char *line = NULL;
    bool is_whole = false;
    while (!is_whole && (line = memrchr(trace.text, '\n', length / 2)
                                    ?: memchr(trace.text, '\n', length)) != NULL) {
        length = (size_t)(line - trace.text) - (line[-1] == ',');
        is_whole = write_with_ending(length) &&
                   truncate(path, (off_t)(written_bytes + length + strlen(TRACE_ENDING))) == 0;
    }
    if (!is_whole && written_bytes == 0 && !files_is_special(path)) {
        unlink(path);
    }
}

void tracing_flush(void) {
    ASSERT_LOCKED();
    if (trace.length == 0 || has_stopped) {
        return;
    }
    int saved_errno = errno;
    size_t length = trace.length;
    trace.length = 0;
    if (!write_with_ending(length)) {
        has_stopped = true;
        int cause = errno;
        text_say("cannot write the trace to %s: %s", path, strerror(cause));
        if (cause == EFBIG || cause == ENOSPC || cause == EDQUOT) {
            cut_short(length);
        }
    } else if ((written_bytes += length) >= LARGEST_TRACE_BYTES) {
        has_stopped = true;
        text_say("the trace has reached its size limit at %s, so later events are not recorded",
                 text_size(written_bytes).text);
    }
    errno = saved_errno;
}

void tracing_add_span(int device, const struct timed_span *span, uint64_t start_ns,
                      uint64_t duration_ns) {
    ASSERT_LOCKED();
    if (!has_stopped) {
        trace_add_span(&trace, device, span, start_ns, duration_ns);
    }
    if (trace.length + 2 * (size_t)TRACE_EVENT_BYTES > sizeof trace.text) {
        tracing_flush();
    }
}

void tracing_start(void) {
    ASSERT_LOCKED();
    if (files_expand(process.options.trace, path)) {
        trace.run = record_run();
        started_ns = process_now_ns();
        tracing_is_on = true;
    }
}

void tracing_mark(int device, void *stream) {
    ASSERT_LOCKED();
    const struct profile *profile = record_run()->profile;
    if (has_stopped || (profile->buffers.now.launch % MARK_EVERY_LAUNCHES != 1 &&
                        profile->roles.in_backward == marked_backward)) {
        return;
    }
    marked_backward = profile->roles.in_backward;
    struct timed_span *mark =
        stream != NULL ? pager_mark(process.pager, device, stream, SPAN_MARK) : NULL;
    if (mark != NULL) {
        trace_note_memory(record_run(), mark);
    } else if (stream == NULL) {
        struct timed_span span;
        trace_note_memory(record_run(), &span);
        tracing_add_span(0, &span, process_now_ns() - started_ns, 0);
    }
}

#include "place/load/trace_file.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"
#include "trace/coding.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_RUN (UINT64_C(10) * 366 * 24 * 3600 * AV_SECOND)

enum {
    BUFFER_BYTES = 64 * 1024
};

static void refill(struct trace_file *file)
{
    memmove(file->buffer, file->buffer + file->next, file->filled - file->next);
    file->filled -= file->next;
    file->next = 0;
    for (ssize_t length = 1; length > 0 && file->filled < BUFFER_BYTES;) {
        length = read(file->fd, file->buffer + file->filled, BUFFER_BYTES - file->filled);
        if (length < 0)
            die(EXIT_OWN_ERROR, "can't read %s: %s", file->path, strerror(errno));
        file->filled += (size_t)length;
        file->bytes_read += (size_t)length;
    }
}

static void read_header(struct trace_file *file)
{
    const uint32_t version = av_trace_decode_header(file->buffer, &file->header);
    if (version == 0)
        die(EXIT_OWN_ERROR, "%s is no trace; those come from `anyverbs run --trace DIR`",
            file->path);
    if (version != AV_TRACE_VERSION)
        die(EXIT_OWN_ERROR,
            "%s has version %" PRIu32
            " of the trace format, and this anyverbs reads version %d; use a newer one",
            file->path, version, AV_TRACE_VERSION);
    struct av_identity_figures *identity = &file->header.identity;
    if (identity->rank >= 0 ? identity->rank >= identity->job_size : file->header.is_mpi)
        die(EXIT_OWN_ERROR, "%s is damaged in its header: it has rank %" PRId32 " of %" PRId32,
            file->path, identity->rank, identity->job_size);
    make_printable(identity->host);
    make_printable(identity->job);
    make_printable(identity->backend);
    make_printable(identity->command);
    file->next = AV_TRACE_HEADER_BYTES;
}

/* Whether the few bytes that there are could begin a trace. */
static bool begins_as_trace(const struct trace_file *file)
{
    uint8_t usual[AV_TRACE_HEADER_BYTES];
    av_trace_encode_header(usual, &(struct av_trace_header){0});
    const size_t mark_length = strlen((const char *)usual);
    return memcmp(file->buffer, usual, file->filled < mark_length ? file->filled : mark_length) ==
           0;
}

bool trace_open(struct trace_file *file, const char *path)
{
    *file = (struct trace_file){.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        die(EXIT_OWN_ERROR, "can't read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        die(EXIT_OWN_ERROR, "%s is no ordinary file, and a trace is read more than once", path);
    file->buffer = allocate(BUFFER_BYTES, 1);
    refill(file);
    if (file->filled < AV_TRACE_HEADER_BYTES && begins_as_trace(file)) {
        trace_close(file);
        return false;
    }
    read_header(file);
    return true;
}

/* A crash of the host leaves zeroes where the file's last blocks were to be. */
static bool has_only_zeroes_left(struct trace_file *file)
{
    for (; file->next < file->filled; refill(file))
        for (; file->next < file->filled; file->next++)
            if (file->buffer[file->next] != 0)
                return false;
    return true;
}

bool trace_next(struct trace_file *file, struct av_trace_event *event)
{
    if (file->filled - file->next < AV_TRACE_MOST_EVENT_BYTES && file->filled == BUFFER_BYTES)
        refill(file);
    if (file->next >= file->filled)
        return false;
    file->event_offset = file->bytes_read - (file->filled - file->next);
    const int length =
        av_trace_decode(file->buffer + file->next, file->filled - file->next, file->at, event);
    if (!file->is_whole && (length == 0 || (length < 0 && has_only_zeroes_left(file))))
        return false;
    file->event_count++;
    if (file->is_whole)
        trace_refuse(file, "it goes on after its end");
    if (length < 0)
        trace_refuse(file, "these bytes are no event");
    if (event->at > LONGEST_RUN)
        trace_refuse(file, "its time is more than ten years after the start");
    file->next += (size_t)length;
    file->at = event->at;
    file->is_whole = event->kind == AV_TRACE_END;
    return true;
}

void trace_close(struct trace_file *file)
{
    close(file->fd);
    free(file->buffer);
    file->buffer = NULL;
}

void trace_refuse(const struct trace_file *file, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    die(EXIT_OWN_ERROR, "%s is damaged at byte %" PRIu64 " (event %" PRIu64 "): %s", file->path,
        file->event_offset, file->event_count, cause);
}

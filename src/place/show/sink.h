/* Writes gigabytes of short texts and numbers, several times as fast as printf. A failure to
 * write ends the program. */
#ifndef AV_PLACE_SHOW_SINK_H
#define AV_PLACE_SHOW_SINK_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    SINK_BYTES = 1 << 16
};

struct sink {
    FILE *stream;
    const char *name;      /* NULL if the stream is the caller's */
    const char *separator; /* before the next item of a JSON list */
    size_t used;
    char buffer[SINK_BYTES];
};

/* "-" is stdout. Closing frees it. */
struct sink *sink_open(const char *path);
/* The caller checks the stream for errors, and closes it. */
struct sink *sink_on(FILE *stream);
void sink_close(struct sink *sink);
void sink_flush(struct sink *sink);

/* Of at most SINK_BYTES. */
static inline void sink_bytes(struct sink *sink, const char *bytes, size_t length)
{
    if (length > SINK_BYTES - sink->used)
        sink_flush(sink);
    memcpy(sink->buffer + sink->used, bytes, length);
    sink->used += length;
}

static inline void sink_text(struct sink *sink, const char *text)
{
    sink_bytes(sink, text, strlen(text));
}

void sink_digits(struct sink *sink, uint64_t number);

static inline void sink_number(struct sink *sink, const char *before, uint64_t number)
{
    sink_text(sink, before);
    sink_digits(sink, number);
}

/* The text is in UTF-8. */
void sink_json_string(struct sink *sink, const char *before, const char *text);

/* A JSON list has an item on each line. `before` is what leads up to its bracket. */
void sink_begin_list(struct sink *sink, const char *before);
void sink_next_item(struct sink *sink);

static inline uint64_t whole_nanoseconds(double seconds)
{
    const double nanoseconds = seconds * 1e9 + 0.5;
    return nanoseconds < 1 ? 0 : nanoseconds < 0x1p63 ? (uint64_t)nanoseconds : INT64_MAX;
}

#endif

/* Reading one trace file, an event at a time. */
#ifndef AV_PLACE_LOAD_TRACE_FILE_H
#define AV_PLACE_LOAD_TRACE_FILE_H

#include "trace/format.h"

#include <stdnoreturn.h>

struct trace_file {
    const char *path;
    struct av_trace_header header; /* its texts are printable */
    uint64_t event_count;
    av_time at;    /* of the last event */
    bool is_whole; /* its END has been read */

    int fd;
    uint8_t *buffer;
    size_t next, filled;
    uint64_t bytes_read, event_offset;
};

/* Dies if it is no trace. Returns false, with nothing to close, if it ends within its header. */
bool trace_open(struct trace_file *file, const char *path);
/* Returns false after the last whole event. Dies where the file is damaged. */
bool trace_next(struct trace_file *file, struct av_trace_event *event);
void trace_close(struct trace_file *file);

/* Dies of the event that was read last. */
__attribute__((format(printf, 2, 3))) noreturn void trace_refuse(const struct trace_file *file,
                                                                 const char *format, ...);

#endif

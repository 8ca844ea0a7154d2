/* A test's own trace. */
#ifndef TESTS_TRACE_OWN_TRACE_H
#define TESTS_TRACE_OWN_TRACE_H

#include "support/message.h"
#include "trace/format.h"

#include <sys/types.h>

struct trace {
    struct av_trace_header header;
    struct av_trace_event *events;
    size_t count;
    size_t next; /* for the expectations */
    bool is_whole;
};

/* Before the device is opened. Returns the folder. */
const char *start_tracing(void);
/* Cleans up the side, so that the trace ends. The result lasts until the next reading. */
struct trace *finish_trace(struct test_side *side);
/* NULL if the process has no file. */
struct trace *read_trace(pid_t process);
void remove_traces(void);

/* The next event must be of this kind. */
const struct av_trace_event *expect_event(struct trace *trace, enum av_trace_kind kind);
size_t count_events(const struct trace *trace, enum av_trace_kind kind);

#endif

/* Backtraces. Each distinct one is stored once, for the life of the process. */
#ifndef AV_CHECK_TRACE_H
#define AV_CHECK_TRACE_H

#include "check/ranges.h"

#include <stddef.h>

enum {
    AV_TRACE_FRAMES = 16,
};

/* Who made the call. */
enum av_caller {
    AV_BY_PROGRAM, /* the executable, or our VAPI for it */
    AV_BY_DEVICE,  /* libanyverbs, for its own needs */
    AV_BY_RDMACM,  /* which keeps its contexts open for good */
    AV_BY_LIBRARY, /* any other, which may be working on its caller's memory */
};

struct av_trace {
    struct av_range by_digest;
    enum av_caller caller;
    uintptr_t code_start; /* the extent of a calling library */
    uintptr_t code_end;
    unsigned reported; /* a bit for each kind of mistake */
    size_t count;
    void *frames[AV_TRACE_FRAMES];
};

/* Of the call into the checker. Never NULL, but without frames once the store is full. Call it
 * without the lock. */
struct av_trace *av_trace_here(void);

/* Whether that code is libanyverbs'. Call it without the lock. */
bool av_is_device_code(const void *code);

void av_traces_forget_reports(void);

#endif

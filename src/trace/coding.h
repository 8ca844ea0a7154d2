/* Between a trace's bytes and its header and events. */
#ifndef AV_TRACE_CODING_H
#define AV_TRACE_CODING_H

#include "trace/format.h"

void av_trace_encode_header(uint8_t bytes[AV_TRACE_HEADER_BYTES],
                            const struct av_trace_header *header);

/* Returns the version of the format, or 0 if this is no trace. Fills in a version that it knows. */
uint32_t av_trace_decode_header(const uint8_t bytes[AV_TRACE_HEADER_BYTES],
                                struct av_trace_header *header);

/* Needs room for AV_TRACE_MOST_EVENT_BYTES, and returns how many it took. `before` is the time of
 * the event before, and the work must fit between the two. */
size_t av_trace_encode(uint8_t *bytes, const struct av_trace_event *event, av_time before);

/* Returns the event's length, 0 if the bytes end within it, or -1 if they are no event. */
int av_trace_decode(const uint8_t *bytes, size_t length, av_time before,
                    struct av_trace_event *event);

#endif

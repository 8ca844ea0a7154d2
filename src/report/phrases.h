/* The words for a job's routes and timing. */
#ifndef AV_REPORT_PHRASES_H
#define AV_REPORT_PHRASES_H

#include "report/snapshot.h"
#include "tool/words.h"

/* "rank 3", or the address. */
struct words say_route_end(const struct route *route, const struct rank *end);

/* "exact", "estimated" or "none". */
const char *timing_name(enum av_timing timing);
const char *timing_phrase(enum av_timing timing);

#endif

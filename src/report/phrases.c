#include "report/phrases.h"

#include <inttypes.h>

struct words say_route_end(const struct route *route, const struct rank *end)
{
    if (end)
        return say("rank %" PRId64, end->number);
    return say("%s", route->address.text[0] != '\0' ? route->address.text : "unknown peers");
}

const char *timing_name(enum av_timing timing)
{
    return timing == AV_TIMING_MPI ? "exact" : timing == AV_TIMING_ESTIMATED ? "estimated" : "none";
}

const char *timing_phrase(enum av_timing timing)
{
    return timing == AV_TIMING_MPI         ? "exact times, from MPI"
           : timing == AV_TIMING_ESTIMATED ? "estimated times"
                                           : "waiting not timed";
}

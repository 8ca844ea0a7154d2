#include "place/show/labels.h"

#include "place/patterns.h"

#include <string.h>

const char *first_command(const struct graph *graph)
{
    const struct rank *rank = graph->ranks;
    while (rank->path[0] == '\0')
        rank++;
    return rank->header.identity.command;
}

const char *pattern_label(enum av_trace_pattern pattern)
{
    /* Past the article. */
    return strchr(pattern_name(pattern), ' ') + 1;
}

struct words collective_label(const struct graph *graph, size_t group,
                              enum av_trace_pattern pattern)
{
    return say("%s of %s", pattern_label(pattern),
               say_count(graph->groups[group].size, "rank", "ranks").text);
}

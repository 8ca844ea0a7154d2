/* Joining the ranks' views of their communicators, and of the collectives on those. */
#ifndef AV_PLACE_LOAD_GROUPS_H
#define AV_PLACE_LOAD_GROUPS_H

#include "place/load/builder.h"

/* Begins as zeroes. */
struct groups {
    struct index index;
    struct group_history *histories;
    size_t member_total;
};

/* Takes over the members. Returns the group's place in the graph. */
uint32_t groups_declare(struct groups *groups, struct builder *builder, struct group group,
                        uint64_t twin);

/* Returns the place of the rank's next collective on that group. */
uint32_t groups_join(struct groups *groups, struct builder *builder, uint32_t group,
                     const struct av_trace_event *event);

/* Drops the collectives that some member's trace lacks, and returns their number. Frees `groups`.
 */
size_t groups_finish(struct groups *groups, struct graph *graph);

#endif

/* Which rank has which QP. */
#ifndef AV_PLACE_LOAD_DIRECTORY_H
#define AV_PLACE_LOAD_DIRECTORY_H

#include "place/graph.h"
#include "place/index.h"

#define NO_RANK UINT32_MAX

struct qp_name {
    uint32_t service; /* enum av_trace_service */
    uint32_t number;
    struct av_trace_port port;
    uint32_t peer_number; /* this and the port count only for a connected QP */
    struct av_trace_port peer_port;
    double at; /* seconds since the run's start, since a number may be used again */
};

/* Begins as zeroes. */
struct directory {
    struct index index;
    uint32_t *latest; /* for each key, an entry, which leads to those before it */
    struct directory_entry *entries;
    uint32_t entry_count;
    struct index questions; /* every host may have a QP of one number, so answers are kept */
    struct directory_answer *answers;
};

/* From a declaration in that rank's trace. */
struct qp_name qp_name_of(const struct av_trace_event *event, const struct rank *rank);

/* Reads through the ranks' files. */
void directory_fill(struct directory *directory, const struct graph *graph);
/* NO_RANK if no rank has it, or there is no telling which. */
uint32_t directory_owner(struct directory *directory, const struct qp_name *wanted);
void directory_free(struct directory *directory);

#endif

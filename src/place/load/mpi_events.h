/* From an MPI rank's events to its steps. */
#ifndef AV_PLACE_LOAD_MPI_EVENTS_H
#define AV_PLACE_LOAD_MPI_EVENTS_H

#include "place/load/groups.h"

struct numbers {
    uint32_t *each;
    size_t count;
};

/* For one rank. Begins as zeroes, but for `groups`. */
struct mpi_reader {
    struct groups *groups;
    struct numbers own_groups, posts, enters;
    uint64_t message_count;
    /* The communicator whose members are being listed. */
    struct group listed;
    uint32_t listed_count;
    uint64_t twin;
};

void mpi_reader_take(struct mpi_reader *reader, struct builder *builder,
                     const struct av_trace_event *event);
void mpi_reader_free(struct mpi_reader *reader);

#endif

/* Communicators, as the trace names them. Unless noted, these take the trace's lock themselves. */
#ifndef AV_PMPI_GROUPS_H
#define AV_PMPI_GROUPS_H

#include "pmpi/handles.h"

/* The ranks that a neighbourhood collective receives from, and then those that it sends to. */
struct av_mpi_neighbours {
    int sources, destinations;
    int ranks[];
};

struct av_mpi_group {
    struct av_handle_entry entry;
    _Atomic size_t holders; /* not counted for MPI_COMM_WORLD */
    uint64_t twin;
    uint64_t children; /* what all members have made of it together */
    uint64_t number;   /* in the trace, once it is announced */
    bool is_world, is_announced, is_inter, has_outsiders;
    int rank;
    int first_peer, peers; /* the members that a call's ranks refer to */
    struct av_mpi_neighbours *neighbours;
    int size;
    int members[]; /* ranks of MPI_COMM_WORLD; negative for processes outside it */
};

/* Returns MPI_COMM_WORLD's, or NULL. */
const struct av_mpi_group *av_mpi_groups_begin(void);

/* These return a group that the caller holds, or NULL. */
struct av_mpi_group *av_mpi_group_of(av_handle communicator);
struct av_mpi_group *av_mpi_group_describe(av_handle communicator, uint64_t twin);
struct av_mpi_group *av_mpi_group_copy(const struct av_mpi_group *group, uint64_t twin);

/* These two need no lock, and may be called under it. The second accepts NULL. */
void av_mpi_group_hold(struct av_mpi_group *group);
void av_mpi_group_release(struct av_mpi_group *group);

/* Takes over the caller's hold. With NULL, the handle is forgotten. */
void av_mpi_group_name(av_handle communicator, struct av_mpi_group *group);

/* For a call that all members of `parent` make in the same order. */
uint64_t av_mpi_next_twin(struct av_mpi_group *parent);
/* For one that only the new group's members make, in the same order among those with that `key`. */
uint64_t av_mpi_next_twin_among(const struct av_mpi_group *group, uint64_t key);
uint64_t av_mpi_mix(uint64_t hash, uint64_t number);

/* Needs the lock. Writes the group's events, the first time. */
void av_mpi_group_announce(struct av_mpi_group *group);

/* NULL if the communicator has no topology. */
const struct av_mpi_neighbours *av_mpi_neighbours_of(struct av_mpi_group *group);

/* The rank in MPI_COMM_WORLD; negative for MPI_PROC_NULL, and whatever else names none. */
static inline int av_mpi_peer(const struct av_mpi_group *group, int rank)
{
    return rank >= 0 && rank < group->peers ? group->members[group->first_peer + rank] : -1;
}

#endif

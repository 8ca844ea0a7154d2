/* Asking MPI for a process's neighbours in a communicator's topology. */
#include "pmpi/groups.h"

static struct av_mpi_neighbours *make_neighbours(int sources, int destinations)
{
    /* The second half takes the weights of a distributed graph. */
    const size_t numbers = 2 * ((size_t)sources + (size_t)destinations);
    struct av_mpi_neighbours *made = av_mpi_allocate(sizeof *made + numbers * sizeof(int));
    if (made) {
        made->sources = sources;
        made->destinations = destinations;
    }
    return made;
}

static struct av_mpi_neighbours *ask_grid(av_handle communicator)
{
    int dimensions = 0;
    av_pmpi.Cartdim_get(communicator, &dimensions);
    struct av_mpi_neighbours *made = make_neighbours(2 * dimensions, 2 * dimensions);
    for (int i = 0; made && i < 2 * dimensions; i++) {
        int *pair = &made->ranks[2 * i];
        av_pmpi.Cart_shift(communicator, i % dimensions, 1, &pair[0], &pair[1]);
    }
    return made;
}

static struct av_mpi_neighbours *ask_graph(av_handle communicator, int rank)
{
    int count = 0;
    av_pmpi.Graph_neighbors_count(communicator, rank, &count);
    struct av_mpi_neighbours *made = make_neighbours(count, count);
    if (made && count > 0) {
        av_pmpi.Graph_neighbors(communicator, rank, count, made->ranks);
        av_pmpi.Graph_neighbors(communicator, rank, count, made->ranks + count);
    }
    return made;
}

static struct av_mpi_neighbours *ask_distributed_graph(av_handle communicator)
{
    int sources = 0;
    int destinations = 0;
    int is_weighted = 0;
    av_pmpi.Dist_graph_neighbors_count(communicator, &sources, &destinations, &is_weighted);
    struct av_mpi_neighbours *made = make_neighbours(sources, destinations);
    if (made) {
        int *weights = made->ranks + sources + destinations;
        av_pmpi.Dist_graph_neighbors(communicator, sources, made->ranks, weights, destinations,
                                     made->ranks + sources, weights + sources);
    }
    return made;
}

/* No lock is needed: a communicator's collectives are called one at a time. */
const struct av_mpi_neighbours *av_mpi_neighbours_of(struct av_mpi_group *group)
{
    if (group->neighbours || group->is_inter)
        return group->neighbours;
    const av_handle communicator = group->entry.handle;
    int topology = 0;
    av_pmpi.Topo_test(communicator, &topology);
    if (topology == av_mpi.cartesian)
        group->neighbours = ask_grid(communicator);
    else if (topology == av_mpi.graph)
        group->neighbours = ask_graph(communicator, group->rank);
    else if (topology == AV_MPI_DIST_GRAPH)
        group->neighbours = ask_distributed_graph(communicator);
    return group->neighbours;
}

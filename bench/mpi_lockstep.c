/* The MPI side of measure/with_mpi.c: anyverbs-bench-mpi STEPS LOAD-US LOAD-US TURNS-PER-MS */
#include "measure/load.h"

#include <anyverbs/anyverbs.h>
#include <mpi.h>
#include <stdlib.h>

enum {
    STEPS_AT = 1,
    LOADS_AT,
    TURNS_AT = LOADS_AT + 2,
    WORDS,
    CALLS_PER_BATCH = 1000,
    BATCHES = 200,
};

static uint32_t number_in(const char *word)
{
    return (uint32_t)strtoul(word, NULL, 10);
}

static void time_cheap_call(void)
{
    uint64_t best = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        int size;
        const uint64_t start = now();
        for (int i = 0; i < CALLS_PER_BATCH; i++)
            MPI_Type_size(MPI_INT, &size);
        const uint64_t spent = now() - start;
        best = LESSER(best, spent);
    }
    printf("call_time %f\n", in_units(best, CALLS_PER_BATCH));
}

static uint64_t swap(int rank, uint64_t own)
{
    uint64_t others;
    MPI_Sendrecv(&own, 1, MPI_UINT64_T, !rank, 0, &others, 1, MPI_UINT64_T, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return others;
}

static void take_steps(int rank, char **words)
{
    const uint32_t steps = number_in(words[STEPS_AT]);
    const uint32_t load = number_in(words[LOADS_AT + rank]);
    const uint32_t turns_per_ms = number_in(words[TURNS_AT]);
    swap(rank, 0);
    const uint64_t start = now();
    for (uint32_t step = 0; step < steps; step++) {
        bear_load(load, turns_per_ms);
        swap(rank, step);
    }
    const uint64_t elapsed = now() - start;
    uint64_t useful = 0;
    struct anyverbs_figures *figures;
    if (anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &figures) == 0) {
        useful = figures->timing == ANYVERBS_TIMING_MPI ? figures->useful_ns : 0;
        anyverbs_free_figures(figures);
    }
    const uint64_t others = swap(rank, useful);
    if (rank == 0)
        printf("job_time %f\n", in_units(elapsed, MILLISECOND));
    if (rank == 0 && useful > 0)
        printf("load_balance %f\n", load_balance_of(useful, others));
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != WORDS || size != 2) {
        fputs("this is a part of `anyverbs bench`, which starts it\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_OWN_ERROR);
    }
    if (number_in(argv[STEPS_AT]) > 0)
        take_steps(rank, argv);
    else if (rank == 0)
        time_cheap_call();
    MPI_Finalize();
    return EXIT_SUCCESS;
}

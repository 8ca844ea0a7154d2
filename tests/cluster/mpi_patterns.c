/* Six ranks that compute and communicate in one of three patterns:
 *
 *     mpi_patterns uneven|pairs|pipeline ROUNDS
 *
 * Each rank prints its number, its host, and its seconds from MPI_Init to MPI_Finalize. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    RANKS = 6,
    KIB = 1024,
    MOST_BYTES = 1024 * KIB,
    NAME_BYTES = 64,
    STEPS_IN_A_UNIT = 500000, /* about a millisecond of a whole core */
};

static int rank;
static unsigned char sent[MOST_BYTES], received[MOST_BYTES];

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "rank %d: %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* Each step needs the one before and no memory, so the cost is the same wherever it runs. */
static void compute(int units)
{
    static volatile uint64_t result = 1;
    uint64_t state = result;
    for (long step = 0; step < (long)units * STEPS_IN_A_UNIT; step++)
        state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
    result = state;
}

static unsigned char stamp(int from, int round)
{
    return (unsigned char)(round * RANKS + from + 1);
}

static void fill(int bytes, int round)
{
    sent[0] = sent[bytes - 1] = stamp(rank, round);
}

static void check(int bytes, int from, int round)
{
    require(received[0] == stamp(from, round) && received[bytes - 1] == stamp(from, round),
            "a message is wrong");
}

/* The first two ranks have most of the work, and all meet in a short allreduce. */
static void uneven(int round)
{
    static const int units[RANKS] = {60, 50, 12, 12, 10, 10};
    int sum = rank + round;
    compute(units[rank]);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(sum == RANKS * (RANKS - 1) / 2 + RANKS * round, "a sum is wrong");
}

/* All work alike, and each swaps a long message with the rank that is half the job away. */
static void pairs(int round)
{
    const int partner = (rank + RANKS / 2) % RANKS;
    compute(12);
    fill(MOST_BYTES, round);
    MPI_Sendrecv(sent, MOST_BYTES, MPI_BYTE, partner, 0, received, MOST_BYTES, MPI_BYTE, partner, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(MOST_BYTES, partner, round);
}

/* Each rank is a stage, with work and output of its own size. */
static void pipeline(int round)
{
    static const int units[RANKS] = {8, 24, 10, 20, 6, 16};
    static const int output[RANKS - 1] = {64 * KIB, 768 * KIB, 512 * KIB, 64 * KIB, 384 * KIB};
    if (rank > 0) {
        MPI_Recv(received, output[rank - 1], MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        check(output[rank - 1], rank - 1, round);
    }
    compute(units[rank]);
    if (rank < RANKS - 1) {
        fill(output[rank], round);
        MPI_Send(sent, output[rank], MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD);
    }
}

typedef void pattern(int round);

static pattern *pattern_named(const char *name)
{
    if (!strcmp(name, "uneven"))
        return uneven;
    if (!strcmp(name, "pairs"))
        return pairs;
    return strcmp(name, "pipeline") ? NULL : pipeline;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const double began = MPI_Wtime();
    int ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks == RANKS, "the job needs six ranks");
    require(argc == 3 && pattern_named(argv[1]), "give a pattern and a number of rounds");

    const long rounds = strtol(argv[2], NULL, 10);
    for (int round = 0; round < rounds; round++)
        pattern_named(argv[1])(round);

    /* Each prints its own line: gathering them would be communication that the time leaves out. */
    char host[NAME_BYTES] = "";
    gethostname(host, sizeof host - 1);
    printf("%d %s %.3f\n", rank, host, MPI_Wtime() - began);
    return MPI_Finalize();
}

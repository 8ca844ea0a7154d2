/* Each rank of these programs writes the events that its calls should give into expected.RANK, in
 * the words of trace_dump but without twins. They run on four ranks. */
#ifndef TESTS_TRACE_MPI_EXPECT_H
#define TESTS_TRACE_MPI_EXPECT_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define BLOCK_TAG UINT32_MAX
#define CHECK(condition) \
    ((condition) ? 0     \
                 : (fprintf(stderr, "line %d: " #condition "\n", __LINE__), MPI_Abort(WORLD, 1)))
#define EXPECT(...) (fprintf(expected, __VA_ARGS__), fputc('\n', expected))

enum {
    RANKS = 4,
    LONG = 1 << 20, /* no MPI sends this before it is asked for */
};

enum pattern {
    BARRIER,
    BROADCAST,
    SCATTER,
    REDUCE,
    GATHER,
    ALLREDUCE,
    ALLGATHER,
    ALLTOALL,
    REDUCE_SCATTER,
};

static FILE *expected;
static int rank, groups;
static int out[LONG], in[LONG];

static inline void begin(int thread_level)
{
    int given = 0;
    char name[32];
    MPI_Init_thread(NULL, NULL, thread_level, &given);
    CHECK(given >= thread_level);
    MPI_Comm_rank(WORLD, &rank);
    snprintf(name, sizeof name, "expected.%d", rank);
    expected = fopen(name, "w");
    CHECK(expected);
}

static inline int end(void)
{
    EXPECT("END");
    return fclose(expected) || MPI_Finalize();
}

static inline void members(int first, int count, int stride)
{
    EXPECT("MEMBERS first=%d count=%d stride=%llu", first, count, (unsigned long long)stride);
}

/* Returns its number. */
static inline int group(int size, int first, int count, int stride)
{
    EXPECT("GROUP size=%d", size);
    members(first, count, stride);
    return groups++;
}

static inline int group_of_all(void)
{
    return group(RANKS, 0, RANKS, 1);
}

static inline void sends(int peer, int bytes, int in_group, uint32_t tag)
{
    EXPECT("SEND peer=%d bytes=%d group=%d tag=%u", peer, bytes, in_group, tag);
}

static inline void has_sent(int ago)
{
    EXPECT("SENT messages_ago=%d", ago);
}

static inline void posts(int count)
{
    while (count-- > 0)
        EXPECT("POST");
}

static inline void receives(int peer, int bytes, int in_group, uint32_t tag, int ago)
{
    EXPECT("RECEIVE peer=%d bytes=%d group=%d tag=%u posts_ago=%d", peer, bytes, in_group, tag,
           ago);
}

static inline void collective(int in_group, enum pattern pattern, int bytes, int root)
{
    EXPECT("COLLECTIVE group=%d pattern=%d bytes=%d root=%d", in_group, pattern, bytes, root);
}

static inline void enters(int in_group, enum pattern pattern, int bytes, int root)
{
    EXPECT("ENTER group=%d pattern=%d bytes=%d root=%d", in_group, pattern, bytes, root);
}

static inline void leaves(int ago)
{
    EXPECT("LEAVE enters_ago=%d", ago);
}

/* A collective as messages: the bytes from and to each rank of the world. -1 is an empty message.
 */
static inline void blocks(int in_group, const int from[RANKS], const int to[RANKS])
{
    int open = 0;
    for (int peer = 0; peer < RANKS; peer++)
        open += peer != rank && from[peer];
    posts(open);
    for (int peer = 0; peer < RANKS; peer++)
        if (peer != rank && to[peer])
            sends(peer, to[peer] < 0 ? 0 : to[peer], in_group, BLOCK_TAG);
    for (int peer = 0; peer < RANKS; peer++)
        if (peer != rank && from[peer])
            receives(peer, from[peer] < 0 ? 0 : from[peer], in_group, BLOCK_TAG, open--);
}

#endif

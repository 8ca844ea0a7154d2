/* Collective calls. One whose blocks are alike is a single leg. The others become the messages
 * that their results depend on. */
#include "pmpi/operation.h"

enum flow {
    FROM_ROOT,
    TO_ROOT,
    AMONG_ALL,
    ALONG_RANKS,
    AMONG_NEIGHBOURS,
};

enum layout {
    ALIKE,
    BY_COUNTS,
    BY_COUNTS_AND_TYPES,
    BY_OWN_COUNT, /* every block is as long as this member's */
};

/* The arguments that tell what goes to each peer, or comes from it. */
struct blocks {
    uint8_t layout, count_at, type_at;
};

/* The communicator is the last argument, and a root the one before. */
struct collective {
    uint8_t flow;
    uint8_t pattern; /* AV_TRACE_PATTERNS if it is always written as messages */
    struct blocks sent, received;
};

struct plan {
    const struct av_mpi_call *call;
    struct collective shape;
    struct av_mpi_group *group;
    int root;
    bool is_root;
    struct av_mpi_operation operation;
};

/* Not positive if there is nothing to move. */
static int64_t bytes_of(const struct plan *plan, struct blocks blocks, int place)
{
    const struct av_mpi_call *call = plan->call;
    if (blocks.layout == ALIKE)
        return av_mpi_bytes_at(call, blocks.count_at, blocks.type_at);
    const long counts = call->arguments[blocks.count_at];
    const long types = call->arguments[blocks.type_at];
    const bool has_types = blocks.layout == BY_COUNTS_AND_TYPES;
    if (!counts || (has_types && !types))
        return 0;
    if (blocks.layout == BY_OWN_COUNT)
        place = plan->group->rank;
    return av_mpi_bytes(call->variant.has_large_counts ? ((const int64_t *)counts)[place]
                                                       : ((const int *)counts)[place],
                        has_types ? av_mpi_handle_in(types, place) : av_mpi_handle(types));
}

static bool is_plain(const struct av_mpi_group *group)
{
    return !group->is_inter && !group->has_outsiders;
}

static bool make_room(struct av_mpi_operation *operation, size_t legs)
{
    operation->many = av_mpi_allocate((legs + 1) * sizeof *operation->many);
    return operation->many;
}

/* Negative for this very process too. */
static int other_peer(const struct av_mpi_group *group, int rank)
{
    return group->is_inter || rank != group->rank ? av_mpi_peer(group, rank) : -1;
}

static void add_block(struct plan *plan, enum av_trace_kind kind, int rank, int place)
{
    const struct collective *shape = &plan->shape;
    const int peer = other_peer(plan->group, rank);
    const bool is_send = kind == AV_TRACE_SEND;
    const int64_t bytes =
        peer < 0 ? 0 : bytes_of(plan, is_send ? shape->sent : shape->received, place);
    /* Elsewhere MPI may pass the block through others, so that its sender needn't wait for `peer`.
     */
    const bool is_direct = shape->pattern == AV_TRACE_PATTERNS && shape->flow != ALONG_RANKS;
    if (bytes > 0)
        av_mpi_add_leg(&plan->operation,
                       (struct av_mpi_leg){.kind = (uint8_t)kind,
                                           .is_awaited = is_send && is_direct &&
                                                         bytes >= AV_TRACE_LONG_MESSAGE,
                                           .peer = peer,
                                           .tag = AV_TRACE_COLLECTIVE_TAG,
                                           .bytes = (uint64_t)bytes});
}

static void add_blocks_of_all(struct plan *plan, enum av_trace_kind kind)
{
    for (int rank = 0; rank < plan->group->peers; rank++)
        add_block(plan, kind, rank, rank);
}

static void plan_among_neighbours(struct plan *plan)
{
    const struct av_mpi_neighbours *neighbours = av_mpi_neighbours_of(plan->group);
    if (!neighbours || !make_room(&plan->operation,
                                  (size_t)neighbours->sources + (size_t)neighbours->destinations))
        return;
    for (int i = 0; i < neighbours->sources; i++)
        add_block(plan, AV_TRACE_RECEIVE, neighbours->ranks[i], i);
    for (int i = 0; i < neighbours->destinations; i++)
        add_block(plan, AV_TRACE_SEND, neighbours->ranks[neighbours->sources + i], i);
}

static void plan_among_all(struct plan *plan)
{
    struct collective *shape = &plan->shape;
    if (shape->pattern == AV_TRACE_REDUCE_SCATTER) {
        if (plan->group->is_inter) /* neither side knows the other's blocks */
            return;
    } else if (plan->call->arguments[0] == av_mpi.in_place) {
        shape->sent = shape->received;
        if (shape->pattern == AV_TRACE_ALLGATHER && shape->sent.layout == BY_COUNTS)
            shape->sent.layout = BY_OWN_COUNT;
    }
    if (!make_room(&plan->operation, 2 * (size_t)plan->group->peers))
        return;
    add_blocks_of_all(plan, AV_TRACE_RECEIVE);
    add_blocks_of_all(plan, AV_TRACE_SEND);
}

static void plan_messages(struct plan *plan)
{
    const enum flow flow = plan->shape.flow;
    if (flow == AMONG_ALL) {
        plan_among_all(plan);
    } else if (flow == AMONG_NEIGHBOURS) {
        plan_among_neighbours(plan);
    } else if (flow == ALONG_RANKS) {
        add_block(plan, AV_TRACE_RECEIVE, plan->group->rank - 1, 0);
        add_block(plan, AV_TRACE_SEND, plan->group->rank + 1, 0);
    } else if (!plan->is_root) {
        add_block(plan, flow == TO_ROOT ? AV_TRACE_SEND : AV_TRACE_RECEIVE, plan->root, 0);
    } else if (make_room(&plan->operation, (size_t)plan->group->peers)) {
        add_blocks_of_all(plan, flow == TO_ROOT ? AV_TRACE_RECEIVE : AV_TRACE_SEND);
    }
}

/* Where some block is empty, not all members need wait for all. Each sees the same counts. */
static bool fits_pattern(const struct plan *plan)
{
    const struct collective *shape = &plan->shape;
    if (shape->pattern == AV_TRACE_PATTERNS || !is_plain(plan->group))
        return false;
    struct blocks blocks = shape->received;
    if (blocks.layout == ALIKE)
        return true;
    blocks.layout = BY_COUNTS;
    for (int rank = 0; rank < plan->group->peers; rank++)
        if (bytes_of(plan, blocks, rank) <= 0)
            return false;
    return true;
}

static void plan_pattern(struct plan *plan)
{
    const struct collective *shape = &plan->shape;
    /* These are the arguments that count whether or not the call works in place. */
    const bool goes_by_sent = shape->flow == (plan->is_root ? FROM_ROOT : TO_ROOT);
    const int64_t bytes =
        bytes_of(plan, goes_by_sent ? shape->sent : shape->received, plan->group->rank);
    if (bytes > 0 && av_mpi_peer(plan->group, plan->root) >= 0)
        av_mpi_add_leg(&plan->operation, (struct av_mpi_leg){.kind = AV_TRACE_COLLECTIVE,
                                                             .pattern = shape->pattern,
                                                             .peer = plan->root,
                                                             .bytes = (uint64_t)bytes});
}

struct av_mpi_operation av_mpi_barrier_on(struct av_mpi_group *group)
{
    struct av_mpi_operation operation = {.group = group};
    if (!group || group->size == 1)
        return operation;
    if (is_plain(group)) {
        av_mpi_add_leg(&operation, (struct av_mpi_leg){.kind = AV_TRACE_COLLECTIVE,
                                                       .pattern = AV_TRACE_BARRIER});
    } else if (make_room(&operation, 2 * (size_t)group->peers)) {
        for (int i = 0; i < 2 * group->peers; i++) {
            const struct av_mpi_leg leg = {.kind =
                                               i < group->peers ? AV_TRACE_RECEIVE : AV_TRACE_SEND,
                                           .peer = other_peer(group, i % group->peers),
                                           .tag = AV_TRACE_COLLECTIVE_TAG};
            if (leg.peer >= 0)
                av_mpi_add_leg(&operation, leg);
        }
    }
    return operation;
}

static struct av_mpi_operation operation_of(const struct av_mpi_call *call,
                                            struct av_mpi_group *group)
{
    if (!call->form->details || !group || group->size == 1)
        return av_mpi_barrier_on(group);
    struct plan plan = {.call = call,
                        .shape = *(const struct collective *)call->form->details,
                        .group = group,
                        .operation.group = group};
    if (plan.shape.flow == FROM_ROOT || plan.shape.flow == TO_ROOT) {
        plan.root = av_mpi_int_at(call, call->form->arity - 2);
        plan.is_root = plan.root == (group->is_inter ? av_mpi.root : group->rank);
    }
    if (fits_pattern(&plan))
        plan_pattern(&plan);
    else
        plan_messages(&plan);
    return plan.operation;
}

static void record_collective(struct av_mpi_call *call)
{
    const int arity = call->form->arity;
    struct av_mpi_group *group = av_mpi_group_of(av_mpi_handle_at(call, arity - 1));
    struct av_mpi_operation operation = operation_of(call, group);
    const bool is_persistent = call->variant.manner == AV_MPI_PERSISTENT;
    /* Members may start these in different orders, so each gets a group of its own. */
    if (is_persistent && group) {
        operation.group = av_mpi_group_copy(group, av_mpi_next_twin(group));
        operation.count = operation.group ? operation.count : 0;
        av_mpi_group_release(group);
    }
    av_mpi_perform(call, &operation, arity + is_persistent); /* an info comes before its request */
}

#define UNEVEN AV_TRACE_PATTERNS
/* clang-format off */
#define FORM(name, arity, ...) {name, record_collective, arity, &(const struct collective){__VA_ARGS__}}
#define SAME(count_at) {ALIKE, count_at, (count_at) + 1}
/* Displacements lie between the counts and the type. */
#define COUNTED(counts_at) {BY_COUNTS, counts_at, (counts_at) + 2}
#define TYPED(counts_at) {BY_COUNTS_AND_TYPES, counts_at, (counts_at) + 2}
/* clang-format on */

const struct av_mpi_form av_mpi_collective_forms[] = {
    {"Barrier", record_collective, 1, NULL},
    FORM("Bcast", 5, FROM_ROOT, AV_TRACE_BROADCAST, SAME(1), SAME(1)),
    FORM("Scatter", 8, FROM_ROOT, AV_TRACE_SCATTER, SAME(1), SAME(4)),
    FORM("Scatterv", 9, FROM_ROOT, UNEVEN, COUNTED(1), SAME(5)),
    FORM("Reduce", 7, TO_ROOT, AV_TRACE_REDUCE, SAME(2), SAME(2)),
    FORM("Gather", 8, TO_ROOT, AV_TRACE_GATHER, SAME(1), SAME(4)),
    FORM("Gatherv", 9, TO_ROOT, UNEVEN, SAME(1), COUNTED(4)),
    FORM("Allreduce", 6, AMONG_ALL, AV_TRACE_ALLREDUCE, SAME(2), SAME(2)),
    FORM("Allgather", 7, AMONG_ALL, AV_TRACE_ALLGATHER, SAME(1), SAME(4)),
    FORM("Allgatherv", 8, AMONG_ALL, AV_TRACE_ALLGATHER, SAME(1), COUNTED(4)),
    FORM("Alltoall", 7, AMONG_ALL, AV_TRACE_ALLTOALL, SAME(1), SAME(4)),
    FORM("Alltoallv", 9, AMONG_ALL, UNEVEN, COUNTED(1), COUNTED(5)),
    FORM("Alltoallw", 9, AMONG_ALL, UNEVEN, TYPED(1), TYPED(5)),
    FORM("Reduce_scatter_block", 6, AMONG_ALL, AV_TRACE_REDUCE_SCATTER, SAME(2), SAME(2)),
    FORM("Reduce_scatter", 6, AMONG_ALL, AV_TRACE_REDUCE_SCATTER, {BY_COUNTS, 2, 3},
         {BY_OWN_COUNT, 2, 3}),
    FORM("Scan", 6, ALONG_RANKS, UNEVEN, SAME(2), SAME(2)),
    FORM("Exscan", 6, ALONG_RANKS, UNEVEN, SAME(2), SAME(2)),
    FORM("Neighbor_allgather", 7, AMONG_NEIGHBOURS, UNEVEN, SAME(1), SAME(4)),
    FORM("Neighbor_allgatherv", 8, AMONG_NEIGHBOURS, UNEVEN, SAME(1), COUNTED(4)),
    FORM("Neighbor_alltoall", 7, AMONG_NEIGHBOURS, UNEVEN, SAME(1), SAME(4)),
    FORM("Neighbor_alltoallv", 9, AMONG_NEIGHBOURS, UNEVEN, COUNTED(1), COUNTED(5)),
    FORM("Neighbor_alltoallw", 9, AMONG_NEIGHBOURS, UNEVEN, TYPED(1), TYPED(5)),
    {0},
};

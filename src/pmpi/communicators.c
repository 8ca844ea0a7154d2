/* The calls that make and free communicators. The new one is the last argument before any request.
 *
 * Its members must agree on its twin without talking, since a message of ours could hang a job in
 * which some rank is not traced. So the twin is a hash of the way in which it came about. */
#include "pmpi/operation.h"

/* A call that all members of its first argument make. */
struct derivation {
    bool is_copy, is_barrier, is_immediate;
};

static void name_by_members(av_handle communicator, uint64_t key)
{
    if (communicator == av_mpi.null_communicator)
        return;
    struct av_mpi_group *group = av_mpi_group_describe(communicator, 0);
    if (group)
        group->twin = av_mpi_next_twin_among(group, key);
    av_mpi_group_name(communicator, group);
}

static av_handle made_by(const struct av_mpi_call *call)
{
    return av_mpi_handle_behind(call, call->form->arity - 1);
}

static void record_derivation(struct av_mpi_call *call)
{
    const struct derivation *how = call->form->details;
    struct av_mpi_group *parent = av_mpi_group_of(av_mpi_handle_at(call, 0));
    if (!parent) {
        if (av_mpi_invoke(call) != 0)
            return;
        if (how->is_immediate) /* it is too early to ask about it */
            av_mpi_group_name(made_by(call), NULL);
        else
            name_by_members(made_by(call), 0);
        return;
    }
    const uint64_t twin = av_mpi_next_twin(parent);
    struct av_mpi_operation operation = {0};
    if (how->is_barrier) {
        av_mpi_group_hold(parent);
        operation = av_mpi_barrier_on(parent);
    }
    if (how->is_immediate)
        call->variant.manner = AV_MPI_IMMEDIATE;
    if (av_mpi_perform(call, &operation, call->form->arity) == 0 &&
        made_by(call) != av_mpi.null_communicator)
        av_mpi_group_name(made_by(call), how->is_copy ? av_mpi_group_copy(parent, twin)
                                                      : av_mpi_group_describe(made_by(call), twin));
    av_mpi_group_release(parent);
}

/* Threads may make several of these at once, if the parents or the tags differ. */
static void record_subgroup(struct av_mpi_call *call)
{
    struct av_mpi_group *parent = av_mpi_group_of(av_mpi_handle_at(call, 0));
    const uint64_t key = av_mpi_mix(parent ? parent->twin : 0, (uint64_t)av_mpi_int_at(call, 2));
    av_mpi_group_release(parent);
    if (av_mpi_invoke(call) == 0)
        name_by_members(made_by(call), key);
}

/* The details, if any, are the place of a string that tells such calls apart. */
static void record_meeting(struct av_mpi_call *call)
{
    if (av_mpi_invoke(call) != 0)
        return;
    const int *tag_at = call->form->details;
    uint64_t key = 0;
    for (const char *tag = tag_at ? (const char *)call->arguments[*tag_at] : NULL; tag && *tag;
         tag++)
        key = av_mpi_mix(key, (unsigned char)*tag);
    name_by_members(made_by(call), key);
}

static void record_free(struct av_mpi_call *call)
{
    const av_handle communicator = av_mpi_handle_behind(call, 0);
    if (communicator != av_mpi.self)
        av_mpi_group_name(communicator, NULL);
    av_mpi_invoke(call);
}

static const struct derivation copy = {.is_copy = true, .is_barrier = true};
static const struct derivation later_copy = {
    .is_copy = true, .is_barrier = true, .is_immediate = true};
static const struct derivation division = {.is_barrier = true};
static const struct derivation perhaps_local = {0};

const struct av_mpi_form av_mpi_communicator_forms[] = {
    {"Comm_dup", record_derivation, 2, &copy},
    {"Comm_dup_with_info", record_derivation, 3, &copy},
    {"Comm_idup", record_derivation, 2, &later_copy},
    {"Comm_idup_with_info", record_derivation, 3, &later_copy},
    {"Comm_create", record_derivation, 3, &division},
    {"Comm_split", record_derivation, 4, &division},
    {"Comm_split_type", record_derivation, 5, &division},
    {"Cart_create", record_derivation, 6, &division},
    {"Cart_sub", record_derivation, 3, &perhaps_local},
    {"Graph_create", record_derivation, 6, &division},
    {"Dist_graph_create", record_derivation, 9, &division},
    {"Dist_graph_create_adjacent", record_derivation, 10, &division},
    {"Intercomm_merge", record_derivation, 3, &division},
    {"Comm_create_group", record_subgroup, 4, NULL},
    {"Comm_create_from_group", record_meeting, 5, &(const int){1}},
    {"Intercomm_create_from_groups", record_meeting, 8, &(const int){4}},
    {"Intercomm_create", record_meeting, 6, NULL},
    {"Comm_accept", record_meeting, 5, NULL},
    {"Comm_connect", record_meeting, 5, NULL},
    {"Comm_join", record_meeting, 2, NULL},
    {"Comm_free", record_free, 1, NULL},
    {"Comm_disconnect", record_free, 1, NULL},
    {0},
};

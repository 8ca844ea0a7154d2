#include "pmpi/groups.h"

#include "core/list.h"
#include "trace/recorder.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORLD_TWIN,
    SELF_TWIN,
};

struct tally {
    struct av_handle_entry entry;
    uint64_t made;
};

static struct av_mpi_group *world;
static struct av_handles communicators, tallies;
static uint64_t announced;

static struct av_mpi_group *make_group(int size, uint64_t twin)
{
    struct av_mpi_group *group = av_mpi_allocate(sizeof *group + (size_t)size * sizeof(int));
    if (!group)
        return NULL;
    atomic_init(&group->holders, 1);
    group->twin = twin;
    group->size = group->peers = size;
    return group;
}

const struct av_mpi_group *av_mpi_groups_begin(void)
{
    int size = 0;
    av_pmpi.Comm_size(av_mpi.world, &size);
    world = make_group(size, WORLD_TWIN);
    if (!world)
        return NULL;
    world->is_world = true;
    world->entry.handle = av_mpi.world;
    av_pmpi.Comm_rank(av_mpi.world, &world->rank);
    for (int i = 0; i < size; i++)
        world->members[i] = i;
    av_mpi_group_name(av_mpi.self, av_mpi_group_describe(av_mpi.self, SELF_TWIN));
    return world;
}

void av_mpi_group_hold(struct av_mpi_group *group)
{
    if (!group->is_world)
        group->holders++;
}

void av_mpi_group_release(struct av_mpi_group *group)
{
    if (!group || group->is_world || --group->holders > 0)
        return;
    free(group->neighbours);
    free(group);
}

static struct av_mpi_group *group_in(struct av_handle_entry *entry)
{
    return entry ? AV_CONTAINER(entry, struct av_mpi_group, entry) : NULL;
}

struct av_mpi_group *av_mpi_group_of(av_handle communicator)
{
    if (communicator == av_mpi.world)
        return world;
    av_trace_lock();
    struct av_mpi_group *group = group_in(av_handles_find(&communicators, communicator));
    if (group)
        av_mpi_group_hold(group);
    av_trace_unlock();
    return group;
}

void av_mpi_group_name(av_handle communicator, struct av_mpi_group *group)
{
    av_trace_lock();
    av_mpi_group_release(group_in(av_handles_take(&communicators, communicator)));
    if (group) {
        group->entry.handle = communicator;
        if (!av_handles_add(&communicators, &group->entry))
            av_mpi_group_release(group);
    }
    av_trace_unlock();
}

static void translate(int (*get_side)(av_handle, av_handle *), av_handle communicator, int count,
                      const int *ranks, int *members)
{
    av_handle side = 0;
    av_handle everybody = 0;
    get_side(communicator, &side);
    av_pmpi.Comm_group(av_mpi.world, &everybody);
    av_pmpi.Group_translate_ranks(side, count, ranks, everybody, members);
    av_pmpi.Group_free(&everybody);
    av_pmpi.Group_free(&side);
}

static int first_insider(const int *members, int count)
{
    for (int i = 0; i < count; i++)
        if (members[i] >= 0)
            return members[i];
    return -1;
}

/* Both sides must list the members alike, so the one that begins with the lower rank goes first. */
static void order_sides(struct av_mpi_group *group, int *scratch)
{
    const int locals = group->size - group->peers;
    int *members = group->members;
    group->first_peer = locals;
    if (first_insider(members, locals) < first_insider(members + locals, group->peers))
        return;
    for (int i = 0; i < group->size; i++)
        scratch[i] = members[(i + locals) % group->size];
    memcpy(members, scratch, (size_t)group->size * sizeof *members);
    group->first_peer = 0;
}

struct av_mpi_group *av_mpi_group_describe(av_handle communicator, uint64_t twin)
{
    int is_inter = 0;
    int locals = 0;
    int remotes = 0;
    av_pmpi.Comm_test_inter(communicator, &is_inter);
    av_pmpi.Comm_size(communicator, &locals);
    if (is_inter)
        av_pmpi.Comm_remote_size(communicator, &remotes);
    int *ranks = av_mpi_allocate((size_t)(locals + remotes) * sizeof *ranks);
    struct av_mpi_group *group = ranks ? make_group(locals + remotes, twin) : NULL;
    if (!group) {
        free(ranks);
        return NULL;
    }
    for (int i = 0; i < group->size; i++)
        ranks[i] = i;
    av_pmpi.Comm_rank(communicator, &group->rank);
    translate(av_pmpi.Comm_group, communicator, locals, ranks, group->members);
    if (is_inter) {
        translate(av_pmpi.Comm_remote_group, communicator, remotes, ranks, group->members + locals);
        group->is_inter = true;
        group->peers = remotes;
        order_sides(group, ranks);
    }
    for (int i = 0; i < group->size; i++)
        group->has_outsiders |= group->members[i] < 0;
    free(ranks);
    return group;
}

struct av_mpi_group *av_mpi_group_copy(const struct av_mpi_group *group, uint64_t twin)
{
    struct av_mpi_group *copy = make_group(group->size, twin);
    if (!copy)
        return NULL;
    copy->is_inter = group->is_inter;
    copy->has_outsiders = group->has_outsiders;
    copy->rank = group->rank;
    copy->first_peer = group->first_peer;
    copy->peers = group->peers;
    memcpy(copy->members, group->members, (size_t)group->size * sizeof(int));
    return copy;
}

uint64_t av_mpi_mix(uint64_t hash, uint64_t number)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash + 1) * odd;
    hash = ((hash ^ hash >> 32) + number) * odd;
    return hash ^ hash >> 29;
}

uint64_t av_mpi_next_twin(struct av_mpi_group *parent)
{
    av_trace_lock();
    const uint64_t child = parent->children++;
    av_trace_unlock();
    return av_mpi_mix(parent->twin, child);
}

uint64_t av_mpi_next_twin_among(const struct av_mpi_group *group, uint64_t key)
{
    for (int i = 0; i < group->size; i++)
        key = av_mpi_mix(key, (uint64_t)group->members[i]);
    av_trace_lock();
    struct tally *tally = (struct tally *)av_handles_find(&tallies, key);
    if (!tally && (tally = av_mpi_allocate(sizeof *tally))) {
        tally->entry.handle = key;
        if (!av_handles_add(&tallies, &tally->entry)) {
            free(tally);
            tally = NULL;
        }
    }
    const uint64_t made = tally ? tally->made++ : 0;
    av_trace_unlock();
    return av_mpi_mix(key, made);
}

/* Writes the longest run of members that begins there, and returns its length. */
static int write_run(const int *members, int left)
{
    const int stride = left > 1 && members[1] >= 0 ? members[1] - members[0] : 1;
    int count = 1;
    while (count < left && members[count] >= 0 && members[count] - members[count - 1] == stride)
        count++;
    av_trace_write(&(struct av_trace_event){
        .kind = AV_TRACE_MEMBERS,
        .members = {(uint64_t)members[0], (uint64_t)count, (uint64_t)(int64_t)stride}});
    return count;
}

void av_mpi_group_announce(struct av_mpi_group *group)
{
    if (group->is_announced)
        return;
    group->is_announced = true;
    group->number = announced++;
    uint64_t insiders = 0;
    for (int i = 0; i < group->size; i++)
        insiders += group->members[i] >= 0;
    av_trace_write(
        &(struct av_trace_event){.kind = AV_TRACE_GROUP, .group = {insiders, group->twin}});
    for (int i = 0; i < group->size;)
        i += group->members[i] < 0 ? 1 : write_run(group->members + i, group->size - i);
}

#include "place/load/mpi_events.h"

#include "tool/arrays.h"

#include <inttypes.h>
#include <stdlib.h>

#define ALREADY_LEFT UINT32_MAX

static void append(struct numbers *numbers, uint32_t number)
{
    numbers->each = grow(numbers->each, numbers->count, sizeof number);
    numbers->each[numbers->count++] = number;
}

/* The place of the one that was that many ago. */
static size_t go_back(const struct builder *builder, uint64_t count, uint64_t ago)
{
    if (ago == 0 || ago > count)
        trace_refuse(builder->file, "it completes something that never began");
    return (size_t)(count - ago);
}

static uint32_t checked_rank(const struct builder *builder, uint64_t rank)
{
    if (rank >= builder->graph->rank_count)
        trace_refuse(builder->file, "it names rank %" PRIu64 ", and the job has %zu", rank,
                     builder->graph->rank_count);
    return (uint32_t)rank;
}

static uint32_t checked_group(const struct mpi_reader *reader, const struct builder *builder,
                              uint64_t group)
{
    if (group >= reader->own_groups.count)
        trace_refuse(builder->file, "communicator %" PRIu64 " has not been declared", group);
    return reader->own_groups.each[group];
}

static void begin_group(struct mpi_reader *reader, const struct builder *builder,
                        const struct av_trace_event *event)
{
    if (event->group.size == 0 || event->group.size > builder->graph->rank_count)
        trace_refuse(builder->file,
                     "a communicator has %" PRIu64 " members, and the job has %zu ranks",
                     event->group.size, builder->graph->rank_count);
    reader->listed.size = (uint32_t)event->group.size;
    reader->listed.members = allocate(reader->listed.size, sizeof *reader->listed.members);
    reader->listed_count = 0;
    reader->twin = event->group.twin;
}

static void add_members(struct mpi_reader *reader, struct builder *builder,
                        const struct av_trace_event *event)
{
    if (event->kind != AV_TRACE_MEMBERS ||
        event->members.count > reader->listed.size - reader->listed_count)
        trace_refuse(builder->file, "a communicator's members don't agree with its size");
    for (uint64_t i = 0; i < event->members.count; i++)
        reader->listed.members[reader->listed_count++] =
            (uint16_t)checked_rank(builder, event->members.first + i * event->members.stride);
    if (reader->listed_count == reader->listed.size) {
        append(&reader->own_groups,
               groups_declare(reader->groups, builder, reader->listed, reader->twin));
        reader->listed = (struct group){0};
    }
}

static void take_message(struct mpi_reader *reader, struct builder *builder,
                         const struct av_trace_event *event)
{
    const uint32_t peer = checked_rank(builder, event->message.peer);
    if (event->kind == AV_TRACE_PUT || event->kind == AV_TRACE_GET) {
        builder_access(builder, peer, event->message.bytes, event->kind == AV_TRACE_GET);
        reader->message_count++;
        return;
    }
    const uint32_t group = checked_group(reader, builder, event->message.group);
    const uint32_t tag = (uint32_t)event->message.tag;
    if (event->kind == AV_TRACE_SEND) {
        builder_send(builder, (struct channel){builder->rank, peer, group, tag},
                     event->message.bytes);
        reader->message_count++;
        return;
    }
    const uint64_t ago = event->message.posts_ago;
    builder_receive(builder, (struct channel){peer, builder->rank, group, tag},
                    ago > 0 ? reader->posts.each[go_back(builder, reader->posts.count, ago)]
                            : NO_STEP);
}

static void take_sent(const struct mpi_reader *reader, struct builder *builder, uint64_t ago)
{
    struct graph *graph = builder->graph;
    const size_t place = graph->message_count - (size_t)reader->message_count +
                         go_back(builder, reader->message_count, ago);
    graph->messages[place].awaits_receiver = !graph->messages[place].is_one_sided;
    builder_add_step(builder, STEP_SENT, (uint32_t)place);
}

static void take_collective(struct mpi_reader *reader, struct builder *builder,
                            const struct av_trace_event *event)
{
    const uint32_t group = checked_group(reader, builder, event->collective.group);
    const uint32_t collective = groups_join(reader->groups, builder, group, event);
    if (event->kind == AV_TRACE_ENTER) {
        append(&reader->enters, collective);
        builder_add_step(builder, STEP_ENTER, collective);
    } else {
        builder_add_prompt_step(builder, STEP_ENTER, collective);
        builder_add_step(builder, STEP_LEAVE, collective);
    }
}

static void take_leave(struct mpi_reader *reader, struct builder *builder, uint64_t ago)
{
    uint32_t *collective = &reader->enters.each[go_back(builder, reader->enters.count, ago)];
    if (*collective == ALREADY_LEFT)
        trace_refuse(builder->file, "it completes a collective that is complete already");
    builder_add_step(builder, STEP_LEAVE, *collective);
    *collective = ALREADY_LEFT;
}

void mpi_reader_take(struct mpi_reader *reader, struct builder *builder,
                     const struct av_trace_event *event)
{
    if (reader->listed.members) {
        add_members(reader, builder, event);
        return;
    }
    switch (event->kind) {
    case AV_TRACE_GROUP:
        begin_group(reader, builder, event);
        break;
    case AV_TRACE_SEND:
    case AV_TRACE_PUT:
    case AV_TRACE_GET:
    case AV_TRACE_RECEIVE:
        take_message(reader, builder, event);
        break;
    case AV_TRACE_SENT:
        take_sent(reader, builder, event->sent.messages_ago);
        break;
    case AV_TRACE_POST:
        append(&reader->posts, builder_post(builder));
        break;
    case AV_TRACE_COLLECTIVE:
    case AV_TRACE_ENTER:
        take_collective(reader, builder, event);
        break;
    case AV_TRACE_LEAVE:
        take_leave(reader, builder, event->leave.enters_ago);
        break;
    default:
        trace_refuse(builder->file, "an event of kind %d has no place here", event->kind);
    }
}

void mpi_reader_free(struct mpi_reader *reader)
{
    free(reader->own_groups.each);
    free(reader->posts.each);
    free(reader->enters.each);
    free(reader->listed.members);
}

#include "place/ranks/streams.h"

#include "tool/arrays.h"

#include <stdlib.h>

/* What a message passes, all at once. */
enum passage {
    WAY_OUT,
    WAY_IN,
    LINK,
    PASSAGES
};

struct stream {
    uint32_t first, last; /* messages */
    uint32_t passages_left;
};

struct narrows {
    double served,
        served_until;      /* the time that a message which had always been there would have had */
    struct agenda passing; /* streams, due at that much service */
    uint32_t room;
};

struct streams streams_make(const struct problem *problem, const uint32_t *placement)
{
    const size_t most_narrows = PASSAGES * problem->traffic.count;
    return (struct streams){
        .problem = problem,
        .placement = placement,
        .streams = allocate(problem->traffic.count, sizeof(struct stream)),
        .agenda = {.heap = allocate(most_narrows, sizeof(struct appointment)),
                   .places = allocate(most_narrows, sizeof(uint32_t))},
        .passage_places = allocate(most_narrows, sizeof(uint32_t)),
        .next_messages = allocate(problem->graph->message_count, sizeof(uint32_t)),
    };
}

void streams_free(struct streams *streams)
{
    for (uint32_t i = 0; i < streams->narrows_index.count; i++)
        free(streams->narrows[i].passing.heap);
    free(streams->narrows);
    free(streams->streams);
    free(streams->agenda.heap);
    free(streams->agenda.places);
    free(streams->passage_places);
    free(streams->next_messages);
    index_free(&streams->pairs);
    index_free(&streams->narrows_index);
}

static void catch_up(struct narrows *narrows, double now)
{
    if (narrows->passing.count > 0)
        narrows->served += (now - narrows->served_until) / narrows->passing.count;
    narrows->served_until = now;
}

static void schedule(struct streams *streams, uint32_t place)
{
    const struct narrows *narrows = &streams->narrows[place];
    if (narrows->passing.count == 0)
        agenda_remove(&streams->agenda, place);
    else
        agenda_set(&streams->agenda, place,
                   narrows->served_until + fmax(0, narrows->passing.heap[0].due - narrows->served) *
                                               narrows->passing.count);
}

/* The key's first part is the passage. */
static void enter(struct streams *streams, uint32_t stream, struct key key, double duration,
                  double now)
{
    const uint32_t count = streams->narrows_index.count;
    const uint32_t place = index_add(&streams->narrows_index, key);
    if (place == count) {
        streams->narrows = grow(streams->narrows, count, sizeof *streams->narrows);
        streams->narrows[place] = (struct narrows){.passing.places = streams->passage_places};
    }
    struct narrows *narrows = &streams->narrows[place];
    if (narrows->passing.count == narrows->room)
        narrows->passing.heap =
            grow(narrows->passing.heap, narrows->room++, sizeof(struct appointment));
    catch_up(narrows, now);
    agenda_set(&narrows->passing, stream * PASSAGES + key.a, narrows->served + duration);
    streams->streams[stream].passages_left++;
    schedule(streams, place);
}

static void start_first(struct streams *streams, uint32_t stream, double now)
{
    const struct problem *problem = streams->problem;
    const struct message *message = &problem->graph->messages[streams->streams[stream].first];
    const uint32_t from = streams->placement[message->from];
    const uint32_t to = streams->placement[message->to];
    const double bytes = (double)message->bytes;
    const double out = problem->port_bandwidths[from];
    const double in = problem->port_bandwidths[to];
    const double link = cluster_link(problem->cluster, from, to).bandwidth;
    enter(streams, stream, (struct key){WAY_OUT, from, 0}, bytes / out, now);
    enter(streams, stream, (struct key){WAY_IN, 0, to}, bytes / in, now);
    if (link < out && link < in)
        enter(streams, stream, (struct key){LINK, from, to}, bytes / link, now);
}

void streams_add(struct streams *streams, uint32_t message, double now)
{
    const struct message *added = &streams->problem->graph->messages[message];
    const uint32_t place =
        index_add(&streams->pairs, (struct key){.a = added->from, .b = added->to});
    struct stream *stream = &streams->streams[place];
    if (stream->passages_left > 0) {
        streams->next_messages[stream->last] = message;
        stream->last = message;
    } else {
        stream->first = stream->last = message;
        start_first(streams, place, now);
    }
}

uint32_t streams_advance(struct streams *streams)
{
    const struct appointment next = streams->agenda.heap[0];
    struct narrows *narrows = &streams->narrows[next.id];
    const uint32_t passage = narrows->passing.heap[0].id;
    catch_up(narrows, next.due);
    agenda_remove(&narrows->passing, passage);
    schedule(streams, next.id);
    struct stream *stream = &streams->streams[passage / PASSAGES];
    if (--stream->passages_left > 0)
        return NO_MESSAGE;
    const uint32_t message = stream->first;
    if (message != stream->last) {
        stream->first = streams->next_messages[message];
        start_first(streams, passage / PASSAGES, next.due);
    }
    return message;
}

#include "trace_events.h"

#include "playpen.h"

#include "trace/coding.h"

#include <string.h>

enum {
    MOST_DEEDS = 24,
    MOST_EVENTS = 16 + 4 * MOST_DEEDS,
    DATAGRAM_QP = 9,
};

struct drawn_file {
    uint8_t bytes[AV_TRACE_HEADER_BYTES + MOST_EVENTS * AV_TRACE_MOST_EVENT_BYTES];
    size_t length;
    av_time now;
};

char *const trace_paths[TRACED_RANKS] = {(char[]){"a"}, (char[]){"b"}, (char[]){"env"}};
static struct drawn_file files[TRACED_RANKS];

#define ADD(rank, kind, ...) add(rank, kind, (const uint64_t[AV_TRACE_MOST_FIELDS]){__VA_ARGS__})

static bool very_rarely(void)
{
    return input_rarely() && input_below(16) == 1;
}

static av_time draw_time(void)
{
    static const av_time times[] = {0, 1, 3000, 1000000, AV_SECOND, 1000000 * AV_SECOND};
    return ONE_OF(times);
}

static uint64_t draw_length(void)
{
    static const uint64_t lengths[] = {8, 0, 300, AV_TRACE_LONG_MESSAGE, 1 << 24, 1ULL << 47};
    return ONE_OF(lengths);
}

static void add(unsigned rank, enum av_trace_kind kind, const uint64_t *fields)
{
    struct drawn_file *file = &files[rank];
    struct av_trace_event event = {.kind = kind};
    memcpy(event.fields, fields, sizeof event.fields);
    if (very_rarely()) {
        uint64_t *field = &event.fields[input_below(5)];
        *field = input_instead_of(*field);
    }
    event.work.elapsed = draw_time();
    if (input_rarely()) {
        event.work.kept_off = event.work.elapsed / 2 * input_below(2);
        event.work.asleep = event.work.elapsed / 2 * input_below(2);
    }
    event.at = file->now + event.work.elapsed + draw_time();
    EXPECT(file->length + AV_TRACE_MOST_EVENT_BYTES <= sizeof file->bytes);
    file->length += av_trace_encode(file->bytes + file->length, &event, file->now);
    file->now = event.at;
}

/* A rank's QP towards another has that one's number, and its LID is its own plus one. */
static void begin_file(unsigned rank, bool is_mpi, bool has_ranks)
{
    struct av_trace_header header = {.pid = (int32_t)rank + 1,
                                     .is_mpi = is_mpi,
                                     .identity = {.rank = has_ranks ? (int32_t)rank : -1,
                                                  .job_size = has_ranks ? TRACED_RANKS : 0,
                                                  .host = "p",
                                                  .command = "<x>\"\\\x1b\xff",
                                                  .started_at = AV_SECOND + draw_time()}};
    header.identity.host[0] = (char)('p' + input_below(3));
    av_trace_encode_header(files[rank].bytes, &header);
    files[rank].length = AV_TRACE_HEADER_BYTES;
    files[rank].now = 0;
    if (is_mpi) {
        ADD(rank, AV_TRACE_GROUP, TRACED_RANKS);
        ADD(rank, AV_TRACE_MEMBERS, 0, TRACED_RANKS, 1);
        return;
    }
    for (unsigned peer = 0; peer < TRACED_RANKS; peer++)
        ADD(rank, AV_TRACE_QP, peer, 0, 0, peer + 1, rank, AV_TRACE_CONNECTED, 0, 0, rank + 1);
    ADD(rank, AV_TRACE_QP, DATAGRAM_QP, 0, 0, 0, 0,
        input_rarely() ? input_below(AV_TRACE_SERVICES) : AV_TRACE_DATAGRAM, 0, 0, rank + 1);
}

static void draw_collective(unsigned root, uint64_t bytes)
{
    const unsigned pattern = input_below(AV_TRACE_PATTERNS);
    for (unsigned rank = 0; rank < TRACED_RANKS; rank++) {
        const bool blocks = input_either();
        ADD(rank, blocks ? AV_TRACE_COLLECTIVE : AV_TRACE_ENTER, 0, pattern, bytes, root);
        if (!blocks && !input_rarely())
            ADD(rank, AV_TRACE_LEAVE, 1);
    }
}

static void draw_mpi_deed(unsigned from, unsigned to, uint64_t bytes)
{
    const unsigned choice = input_below(5);
    if (choice == 0) {
        draw_collective(from, bytes);
        return;
    }
    const bool is_posted = input_either();
    const unsigned tag = input_rarely();
    if (is_posted)
        ADD(to, AV_TRACE_POST, 0);
    ADD(from,
        choice == 1   ? AV_TRACE_PUT
        : choice == 2 ? AV_TRACE_GET
                      : AV_TRACE_SEND,
        to, bytes, 0, tag);
    if (input_either())
        ADD(from, AV_TRACE_SENT, 1);
    if (choice > 2 && !input_rarely())
        ADD(to, AV_TRACE_RECEIVE, from, bytes, 0, tag, is_posted);
}

static void draw_verbs_deed(unsigned from, unsigned to, uint64_t bytes)
{
    const unsigned operation = input_below(AV_TRACE_OPERATIONS + 1);
    if (operation == AV_TRACE_OPERATIONS) {
        ADD(from, AV_TRACE_AIM, DATAGRAM_QP, 0, 0, to + 1, DATAGRAM_QP);
        ADD(from, AV_TRACE_REQUEST, DATAGRAM_QP, AV_TRACE_DELIVERS, bytes);
        ADD(to, AV_TRACE_ARRIVAL, DATAGRAM_QP, bytes, DATAGRAM_QP, from + 1);
        return;
    }
    ADD(from, AV_TRACE_REQUEST, to, operation, bytes, input_either());
    if (input_either())
        ADD(from, AV_TRACE_COMPLETION, to);
    if (operation == AV_TRACE_DELIVERS && !input_rarely())
        ADD(to, AV_TRACE_ARRIVAL, from, bytes);
}

void draw_traces(bool is_mpi)
{
    const bool has_ranks = is_mpi || input_either();
    for (unsigned rank = 0; rank < TRACED_RANKS; rank++)
        begin_file(rank, is_mpi, has_ranks);
    for (unsigned left = input_below(MOST_DEEDS); left > 0; left--) {
        const unsigned from = input_below(TRACED_RANKS);
        const unsigned to = input_below(TRACED_RANKS);
        (is_mpi ? draw_mpi_deed : draw_verbs_deed)(from, to, draw_length());
    }
    for (unsigned rank = 0; rank < TRACED_RANKS; rank++) {
        struct drawn_file *file = &files[rank];
        ADD(rank, AV_TRACE_END, draw_time());
        playpen_write(trace_paths[rank], file->bytes, input_garble(file->bytes, file->length));
    }
}

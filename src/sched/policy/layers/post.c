/* What engines say to each other: gossip, the managers' letters, and how a move goes. */
#include "core/numbers.h"
#include "sched/mesh/fields.h"
#include "sched/policy/layers/state.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

enum {
    GOSSIP = ENGINE_FIRST_MESSAGE, /* version, count, testimonies */
    LETTER,   /* version, the sender's testimony, the policy's hash, the seat, the bytes */
    PROGRESS, /* version, a job that we move there, whether it is still coming */
    WIRE_VERSION = 1,

    NEIGHBOURS = 4,
    LETTERS_IN_A_TICK = 64,

    IS_FULL = 1,
    CAN_MOVE = 2,
    IS_FREE = 4,
    MEBIBYTE_BITS = 20,
};

#define LEAST_GOSSIP_GAP (100 * AV_MILLISECOND)

static const double renewal = 5; /* of a reservation */

static void put_thousandths(struct field_writer *writer, double value)
{
    put_u32(writer, (uint32_t)fmin(fmax(round(value * 1000), 0), UINT32_MAX));
}

static double take_thousandths(struct field_reader *reader)
{
    return take_u32(reader) / 1000.0;
}

/* Ages travel rather than times, since the nodes' clocks have nothing in common. */
static void put_testimony(struct field_writer *writer, const struct engine *engine, size_t node)
{
    const struct testimony *testimony = &engine->roster.testimonies[node];
    const struct anyverbs_report *report = &testimony->report;
    put_u64(writer, engine->roster.nodes[node].key);
    put_u32(writer, testimony->incarnation);
    put_u32(writer, testimony->sequence);
    put_u32(writer, testimony->machine);
    put_thousandths(writer, engine->now - testimony->taken_at);
    put_thousandths(writer, report->load.cpus);
    put_thousandths(writer, report->load.own);
    put_thousandths(writer, report->load.outside);
    put_thousandths(writer, report->load.pressure);
    put_u16(writer, (uint16_t)AV_MIN(report->load.quiet_jobs, UINT16_MAX));
    put_u32(writer, (uint32_t)AV_MIN(report->available_bytes >> MEBIBYTE_BITS, UINT32_MAX));
    put_u8(writer, (report->is_full ? IS_FULL : 0) | (testimony->can_move ? CAN_MOVE : 0) |
                       (testimony->is_free ? IS_FREE : 0));
}

static void take_testimony(struct field_reader *reader, struct engine *engine)
{
    struct roster *roster = &engine->roster;
    struct testimony testimony = {0};
    const size_t node = roster_find_key(roster, take_u64(reader));
    testimony.incarnation = take_u32(reader);
    testimony.sequence = take_u32(reader);
    testimony.machine = take_u32(reader);
    const double age = take_thousandths(reader);
    testimony.taken_at = engine->now - age;
    testimony.report.load.cpus = take_thousandths(reader);
    testimony.report.load.own = take_thousandths(reader);
    testimony.report.load.outside = take_thousandths(reader);
    testimony.report.load.pressure = take_thousandths(reader);
    testimony.report.load.quiet_jobs = take_u16(reader);
    testimony.report.available_bytes = (uint64_t)take_u32(reader) << MEBIBYTE_BITS;
    const uint8_t flags = take_u8(reader);
    testimony.report.is_full = flags & IS_FULL;
    testimony.can_move = flags & CAN_MOVE;
    testimony.is_free = flags & IS_FREE;
    if (reader->is_bad || node == roster->count || age > roster->lifetime)
        return;
    /* In a large cluster there is always news. */
    if (roster_hear(roster, node, &testimony, engine->now) && roster->count <= REPORTS_IN_A_MESSAGE)
        gossip_soon(engine);
}

/* Our own, and then the youngest. */
static size_t choose_testimonies(const struct engine *engine, size_t chosen[REPORTS_IN_A_MESSAGE])
{
    const struct roster *roster = &engine->roster;
    size_t count = 1;
    chosen[0] = roster->self;
    for (size_t node = 0; node < roster->count; node++) {
        const double taken_at = roster->testimonies[node].taken_at;
        if (node == roster->self || engine->now - taken_at > roster->lifetime)
            continue;
        size_t place = count;
        count += count < REPORTS_IN_A_MESSAGE;
        for (; place > 1 && roster->testimonies[chosen[place - 1]].taken_at < taken_at; place--)
            if (place < count)
                chosen[place] = chosen[place - 1];
        if (place < count)
            chosen[place] = node;
    }
    return count;
}

void gossip_soon(struct engine *engine)
{
    engine->gossip_due = AV_MAX(engine->clock, engine->gossip_allowed);
}

/* The neighbours lie 1, n^(1/4), n^(1/2) and n^(3/4) places on, so that few hops reach any node.
 * The next one stands in for one that is out of reach. */
void gossip_now(struct engine *engine)
{
    const struct roster *roster = &engine->roster;
    engine->gossip_due = AV_NEVER;
    if (!isfinite(engine->reported_at))
        return;
    engine->gossip_allowed = engine->clock + LEAST_GOSSIP_GAP;
    engine_testify(engine);
    size_t chosen[REPORTS_IN_A_MESSAGE];
    const size_t count = choose_testimonies(engine, chosen);
    struct field_writer writer = {0};
    put_u8(&writer, WIRE_VERSION);
    put_u8(&writer, (uint8_t)count);
    for (size_t i = 0; i < count; i++)
        put_testimony(&writer, engine, chosen[i]);

    for (size_t sent = 0, step = 1; sent < NEIGHBOURS; step++) {
        const size_t least = (size_t)pow((double)roster->count, (double)sent / NEIGHBOURS);
        step = AV_MAX(step, least);
        if (step >= roster->count)
            break;
        const struct anyverbs_node *node = &roster->nodes[(roster->self + step) % roster->count];
        if (node->is_reachable) {
            engine->host.send(engine->host.context, node->address, GOSSIP, writer.bytes,
                              writer.length);
            sent++;
        }
    }
    free(writer.bytes);
}

static void post_letter(struct crew *crew, size_t seat, size_t sender, const void *bytes,
                        size_t length)
{
    crew_post(crew, UINT64_C(1) << seat,
              &(struct anyverbs_message){"letter", bytes, length, sender}, 1);
}

void send_letter(const struct seat *seat, size_t node, const void *bytes, size_t length)
{
    struct engine *engine = seat->engine;
    const struct roster *roster = &engine->roster;
    if (node >= roster->count || !roster->nodes[node].is_reachable ||
        length > ANYVERBS_MOST_LETTER_BYTES || engine->letters_sent == LETTERS_IN_A_TICK)
        return;
    engine->letters_sent++;
    if (node == roster->self) {
        post_letter(seat->crew, seat_index(seat), node, bytes, length);
        return;
    }
    engine_testify(engine);
    struct field_writer writer = {0};
    put_u8(&writer, WIRE_VERSION);
    put_testimony(&writer, engine, roster->self);
    put_u64(&writer, seat->crew->policy->hash);
    put_u8(&writer, (uint8_t)seat_index(seat));
    put_bytes(&writer, bytes, length);
    engine->host.send(engine->host.context, roster->nodes[node].address, LETTER, writer.bytes,
                      writer.length);
    free(writer.bytes);
}

/* During a swap, one that was written under another policy is as good as lost. */
static bool take_letter(struct field_reader *reader, struct engine *engine, size_t sender)
{
    take_testimony(reader, engine);
    const uint64_t hash = take_u64(reader);
    const size_t seat = take_u8(reader);
    size_t length = 0;
    const uint8_t *bytes = take_bytes(reader, &length);
    if (reader->is_bad || length > ANYVERBS_MOST_LETTER_BYTES || seat >= MOST_PARTS)
        return false;
    if (hash == engine->crew->policy->hash && sender < engine->roster.count)
        post_letter(engine->crew, seat, sender, bytes, length);
    return true;
}

void send_progress(struct engine *engine, bool is_coming)
{
    const size_t node = roster_find_key(&engine->roster, engine->ledger.target);
    if (node == engine->roster.count || !engine->roster.nodes[node].is_reachable)
        return;
    struct field_writer writer = {0};
    put_u8(&writer, WIRE_VERSION);
    put_text(&writer, engine->ledger.outgoing.id);
    put_u8(&writer, is_coming);
    engine->host.send(engine->host.context, engine->roster.nodes[node].address, PROGRESS,
                      writer.bytes, writer.length);
    free(writer.bytes);
}

static bool take_progress(struct field_reader *reader, struct engine *engine)
{
    struct ledger *ledger = &engine->ledger;
    const char *job = take_text(reader, ANYVERBS_JOB_ID_SIZE);
    const bool is_coming = take_u8(reader);
    if (!reader->is_bad && strcmp(job, ledger->incoming.id) == 0)
        ledger->incoming_until = engine->now + (is_coming ? renewal : 0);
    return !reader->is_bad;
}

bool hear_node(struct engine *engine, size_t sender, uint16_t type, const void *bytes,
               size_t length)
{
    struct field_reader reader = {.bytes = bytes, .left = length};
    if (take_u8(&reader) != WIRE_VERSION || type < GOSSIP || type > PROGRESS)
        return false;
    if (type == PROGRESS)
        return take_progress(&reader, engine);
    if (type == LETTER)
        return take_letter(&reader, engine, sender);
    for (unsigned left = take_u8(&reader); left > 0 && !reader.is_bad; left--)
        take_testimony(&reader, engine);
    return !reader.is_bad;
}

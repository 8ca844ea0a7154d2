/* Negotiates the best of the proposed moves that is worth its cost. A node has one offer open at a
 * time, and a target that accepts keeps room for that job alone. Any letter may be lost: offers and
 * reservations lapse. */
#include "sched/mesh/fields.h"
#include "sched/policy/components/components.h"

#include <math.h>
#include <stdlib.h>

enum {
    CAUTION,
    NODE_COOL_DOWN,
    JOB_COOL_DOWN,
};

enum letter_kind {
    OFFER = 1,
    ACCEPTANCE,
    REFUSAL,
    WITHDRAWAL,
};

static const double offer_lifetime = 2;
static const double longest_retreat = 1;
static const double patience = 5; /* for the move to begin */

struct mover {
    char offered[ANYVERBS_JOB_ID_SIZE];
    uint64_t target;
    double open_until;
    double quiet_until;
};

static bool has_open_offer(struct anyverbs_seat *seat)
{
    return seat->calls->now(seat) < ((const struct mover *)seat->state)->open_until;
}

static struct field_writer begin_letter(enum letter_kind kind, const char *job)
{
    struct field_writer writer = {0};
    put_u8(&writer, (uint8_t)kind);
    put_text(&writer, job);
    return writer;
}

static void finish_letter(struct anyverbs_seat *seat, size_t node, struct field_writer writer)
{
    seat->calls->send(seat, node, writer.bytes, writer.length);
    free(writer.bytes);
}

static void offer(struct anyverbs_seat *seat, const struct anyverbs_proposal *proposal,
                  const struct anyverbs_job *job, uint64_t target)
{
    struct mover *mover = seat->state;
    memcpy(mover->offered, job->id, sizeof mover->offered);
    mover->target = target;
    mover->open_until = seat->calls->now(seat) + offer_lifetime;
    struct field_writer writer = begin_letter(OFFER, job->id);
    put_double(&writer, job->load);
    put_double(&writer, proposal->most_load);
    put_u64(&writer, job->bytes);
    put_u64(&writer, proposal->peer_end);
    finish_letter(seat, proposal->node, writer);
}

static void weigh(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    const struct mover *mover = seat->state;
    if (has_open_offer(seat) || seat->calls->now(seat) < mover->quiet_until ||
        !seat->calls->may_give(seat))
        return;
    const struct cluster_view view = view_cluster(seat);
    const struct anyverbs_proposal *proposals = message->items;
    const struct anyverbs_proposal *best = NULL;
    double most = 0;
    for (size_t i = 0; i < message->count; i++) {
        const struct anyverbs_proposal *proposal = &proposals[i];
        const struct anyverbs_job *job = latest_job(seat, proposal->job);
        if (!job || !job->may_move || job->since_moved < seat->parameters[JOB_COOL_DOWN] ||
            proposal->node >= view.count || proposal->node == view.self ||
            !view.nodes[proposal->node].takes_moves || !job_fits(job, &view.nodes[proposal->node]))
            continue;
        const double profit = proposal->gain - seat->parameters[CAUTION] * job->move_cost;
        if (profit > most) {
            best = proposal;
            most = profit;
        }
    }
    if (best)
        offer(seat, best, latest_job(seat, best->job), view.nodes[best->node].key);
}

static bool holds_end(struct anyverbs_seat *seat, uint64_t end)
{
    const struct anyverbs_message traffic = seat->calls->latest(seat, "traffic");
    const struct anyverbs_talk *talks = traffic.items;
    for (size_t i = 0; i < traffic.count; i++)
        if (talks[i].own_end == end)
            return true;
    return false;
}

static void answer_offer(struct anyverbs_seat *seat, size_t sender, const char *id,
                         struct field_reader *reader)
{
    struct anyverbs_job job = {0};
    memcpy(job.id, id, strlen(id));
    job.load = take_double(reader);
    const double most_load = take_double(reader);
    job.bytes = take_u64(reader);
    const uint64_t peer_end = take_u64(reader);
    if (reader->is_bad || !isfinite(job.load) || job.load < 0)
        return;
    const struct cluster_view view = view_cluster(seat);
    const struct anyverbs_node *own = &view.nodes[view.self];
    const bool accepts =
        !has_open_offer(seat) && own->load + job.load <= most_load && job_fits(&job, own) &&
        (peer_end == 0 || holds_end(seat, peer_end)) &&
        seat->calls->reserve(seat, &job, patience, seat->parameters[NODE_COOL_DOWN]);
    finish_letter(seat, sender, begin_letter(accepts ? ACCEPTANCE : REFUSAL, id));
}

/* The pause is random, or two nodes that offer to each other would refuse each other for ever. */
static void take_answer(struct anyverbs_seat *seat, size_t sender, const char *id, bool is_accepted)
{
    struct mover *mover = seat->state;
    const bool is_awaited = has_open_offer(seat) && strcmp(mover->offered, id) == 0 &&
                            view_cluster(seat).nodes[sender].key == mover->target;
    if (is_awaited) {
        mover->open_until = 0;
        mover->quiet_until = seat->calls->now(seat) + longest_retreat * seat->calls->random(seat);
    }
    if (is_accepted &&
        !(is_awaited && seat->calls->move(seat, id, sender, seat->parameters[NODE_COOL_DOWN])))
        finish_letter(seat, sender, begin_letter(WITHDRAWAL, id));
}

static void read_letter(struct anyverbs_seat *seat, const struct anyverbs_message *letter)
{
    struct field_reader reader = {.bytes = letter->items, .left = letter->count};
    const uint8_t kind = take_u8(&reader);
    const char *id = take_text(&reader, ANYVERBS_JOB_ID_SIZE);
    if (id[0] == '\0')
        return;
    if (kind == OFFER)
        answer_offer(seat, letter->sender, id, &reader);
    else if (kind == ACCEPTANCE || kind == REFUSAL)
        take_answer(seat, letter->sender, id, kind == ACCEPTANCE);
    else if (kind == WITHDRAWAL)
        seat->calls->release(seat, id);
}

static void negotiate(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    if (is_type(message, "proposal"))
        weigh(seat, message);
    else if (is_type(message, "letter"))
        read_letter(seat, message);
}

const struct anyverbs_component mover_manager = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_MANAGER,
    .name = "mover",
    .takes = PORTS(PORT("proposal", proposal), PORT("jobs", job), OPTIONAL_PORT("traffic", talk),
                   SIGNAL_PORT("letter")),
    .parameters = PARAMETERS([CAUTION] = {"caution", ANYVERBS_NUMBER, 2, 1, 1e6},
                             [NODE_COOL_DOWN] = {"node-cool-down", ANYVERBS_SECONDS, 2, 0.5, 86400},
                             [JOB_COOL_DOWN] = {"job-cool-down", ANYVERBS_SECONDS, 30, 1, 86400}),
    .state_size = sizeof(struct mover),
    .receive = negotiate,
};

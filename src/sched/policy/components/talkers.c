/* Proposes to move a job to the node that it talks with most.
 *
 * A connection's name doesn't tell where its other end is now. So both ends' nodes report to a
 * broker, which the name picks, and it has each of them write to the other. */
#include "inject/dice.h"
#include "sched/mesh/fields.h"
#include "sched/policy/components/components.h"

#include <math.h>
#include <stdlib.h>

enum {
    REMEMBERED_ENDS = 256,
    QUESTIONS_IN_A_TICK = 2,
    MOST_PROPOSALS = 32,
};

/* Each has a connection's end, and one more word. */
enum letter_kind {
    QUESTION = 1, /* to the broker: the peer's end, and our own */
    INTRODUCTION, /* from the broker: your end, and the key of the node that asks for it */
    ANSWER,       /* to that node: our end */
};

static const double asking_interval = 3;
static const double memory_span = 60;

struct whereabouts {
    uint64_t end;
    uint64_t node;
    double heard_at;
};

struct talkers {
    struct whereabouts brokered[REMEMBERED_ENDS];
    struct whereabouts peers[REMEMBERED_ENDS];
    size_t turn;
};

static const struct whereabouts *recall(const struct whereabouts *list, uint64_t end, double since)
{
    for (size_t i = 0; i < REMEMBERED_ENDS; i++)
        if (list[i].end == end && list[i].heard_at >= since)
            return &list[i];
    return NULL;
}

static void remember(struct whereabouts *list, struct whereabouts news)
{
    size_t place = 0;
    for (size_t i = 0; i < REMEMBERED_ENDS && list[place].end != news.end; i++)
        if (list[i].end == news.end || list[i].heard_at < list[place].heard_at)
            place = i;
    list[place] = news;
}

static void write_to(struct anyverbs_seat *seat, size_t node, enum letter_kind kind, uint64_t end,
                     uint64_t word)
{
    struct field_writer writer = {0};
    put_u8(&writer, (uint8_t)kind);
    put_u64(&writer, end);
    put_u64(&writer, word);
    seat->calls->send(seat, node, writer.bytes, writer.length);
    free(writer.bytes);
}

static bool is_ours(struct anyverbs_seat *seat, uint64_t end)
{
    const struct anyverbs_message chatter = seat->calls->latest(seat, "chatter");
    const struct anyverbs_chatter *items = chatter.items;
    for (size_t i = 0; i < chatter.count; i++)
        if (items[i].talk.own_end == end)
            return true;
    return false;
}

static void read_letter(struct anyverbs_seat *seat, const struct anyverbs_message *letter)
{
    struct talkers *talkers = seat->state;
    struct field_reader reader = {.bytes = letter->items, .left = letter->count};
    const uint8_t kind = take_u8(&reader);
    const uint64_t end = take_u64(&reader);
    const uint64_t word = take_u64(&reader);
    if (reader.is_bad)
        return;
    const struct cluster_view view = view_cluster(seat);
    const uint64_t sender = view.nodes[letter->sender].key;
    const double now = seat->calls->now(seat);
    if (kind == QUESTION) {
        remember(talkers->brokered, (struct whereabouts){word, sender, now});
        const struct whereabouts *holder = recall(talkers->brokered, end, now - memory_span);
        if (holder)
            write_to(seat, view_find(&view, holder->node), INTRODUCTION, end, sender);
    } else if (kind == INTRODUCTION && is_ours(seat, end)) {
        write_to(seat, view_find(&view, word), ANSWER, end, 0);
    } else if (kind == ANSWER) {
        remember(talkers->peers, (struct whereabouts){end, sender, now});
    }
}

/* The highest score wins, so few connections change brokers when the members change. */
static size_t broker_of(const struct cluster_view *view, const struct anyverbs_talk *talk)
{
    size_t broker = view->self;
    uint64_t highest = 0;
    for (size_t i = 0; i < view->count; i++) {
        const uint64_t score = av_scramble(view->nodes[i].key ^ talk->own_end ^ talk->peer_end);
        if (view->nodes[i].is_reachable && score > highest) {
            broker = i;
            highest = score;
        }
    }
    return broker;
}

static void ask_for_peers(struct anyverbs_seat *seat, const struct cluster_view *view,
                          const struct anyverbs_chatter *items, size_t count)
{
    struct talkers *talkers = seat->state;
    const double since = seat->calls->now(seat) - asking_interval;
    for (size_t tried = 0, asked = 0; tried < count && asked < QUESTIONS_IN_A_TICK; tried++) {
        const struct anyverbs_chatter *item = &items[talkers->turn++ % count];
        if (item->is_local || recall(talkers->peers, item->talk.peer_end, since))
            continue;
        write_to(seat, broker_of(view, &item->talk), QUESTION, item->talk.peer_end,
                 item->talk.own_end);
        asked++;
    }
}

/* NULL while it is unknown. */
static const struct whereabouts *locate(struct anyverbs_seat *seat,
                                        const struct anyverbs_chatter *item)
{
    const struct talkers *talkers = seat->state;
    return item->is_local
               ? NULL
               : recall(talkers->peers, item->talk.peer_end, seat->calls->now(seat) - memory_span);
}

/* Takes the connections of one job. Returns the share of its time that goes to its favourite node.
 */
static double find_favourite(struct anyverbs_seat *seat, const struct anyverbs_chatter *items,
                             size_t count, struct whereabouts *favourite)
{
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        const struct whereabouts *peer = locate(seat, &items[i]);
        double share = 0;
        for (size_t j = i; peer && j < count; j++) {
            const struct whereabouts *other = locate(seat, &items[j]);
            if (other && other->node == peer->node)
                share += items[j].share;
        }
        if (peer && share > most) {
            most = share;
            *favourite = *peer;
        }
    }
    return most;
}

static bool propose(struct anyverbs_seat *seat, const struct cluster_view *view,
                    const struct anyverbs_chatter *items, size_t count,
                    struct anyverbs_proposal *proposal)
{
    const struct anyverbs_job *job = latest_job(seat, items->talk.job);
    if (!job || !job->may_move)
        return false;
    struct whereabouts favourite = {0};
    const double share = find_favourite(seat, items, count, &favourite) - local_chatter(seat, job);
    const size_t target = view_find(view, favourite.node);
    if (share <= 0 || target == view->count)
        return false;
    const struct anyverbs_node *from = &view->nodes[view->self];
    const struct anyverbs_node *to = &view->nodes[target];
    /* Any more crowded, and rebalancing would undo it. */
    *proposal = (struct anyverbs_proposal){
        .node = target,
        .gain = time_left(job) * (share + fmin(speed_gain(from, to, job->load), 0)),
        .most_load = fmax(1, from->load / from->cpus) * to->cpus + seat->parameters[0],
        .peer_end = favourite.end};
    memcpy(proposal->job, job->id, sizeof proposal->job);
    return proposal->gain > 0 && to->load + job->load <= proposal->most_load;
}

static void gather(struct anyverbs_seat *seat, const struct anyverbs_message *chatter)
{
    const struct cluster_view view = view_cluster(seat);
    const struct anyverbs_chatter *items = chatter->items;
    ask_for_peers(seat, &view, items, chatter->count);
    if (!seat->calls->may_give(seat))
        return;
    struct anyverbs_proposal proposals[MOST_PROPOSALS];
    size_t count = 0;
    for (size_t first = 0, end = 0; first < chatter->count && count < MOST_PROPOSALS; first = end) {
        while (end < chatter->count && strcmp(items[end].talk.job, items[first].talk.job) == 0)
            end++;
        count += propose(seat, &view, items + first, end - first, &proposals[count]);
    }
    if (count > 0)
        seat->calls->post(seat, "proposal", proposals, count);
}

static void receive(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    if (is_type(message, "chatter") && message->count > 0)
        gather(seat, message);
    else if (is_type(message, "letter"))
        read_letter(seat, message);
}

const struct anyverbs_component talkers_manager = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_MANAGER,
    .name = "talkers",
    .takes = PORTS(PORT("chatter", chatter), PORT("jobs", job), SIGNAL_PORT("table"),
                   SIGNAL_PORT("letter")),
    .gives = PORTS(PORT("proposal", proposal)),
    .parameters = PARAMETERS({"margin", ANYVERBS_NUMBER, 0.4, 0, 1e6}),
    .state_size = sizeof(struct talkers),
    .receive = receive,
};

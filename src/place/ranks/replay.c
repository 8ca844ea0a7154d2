#include "place/ranks/replay.h"

#include "place/ranks/network.h"
#include "place/ranks/processors.h"
#include "place/ranks/streams.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

/* A trace counts MPI's calls as waiting, but sending takes half a link's latency, up to this. */
#define MOST_SENDING_TIME 2e-6

enum phase {
    COMPUTES,
    SLEEPS,
    MEETS_EVENT,
};

struct player {
    uint32_t step;
    enum phase phase;
    double sending_work; /* of its last message, to be done with its next segment */
    bool is_waiting;     /* so its MPI makes progress */
    bool is_blocked;     /* in its step's event, for it is not known how long */
    bool is_let_go;      /* from a collective that would hold it */
    uint32_t *offers;    /* messages that leave as soon as it waits */
    size_t offer_count;
};

enum mark {
    IS_SENT = 1,
    IS_POSTED = 2,
    HAS_LEFT = 4,
    HAS_ARRIVAL = 8,
};

/* A collective that some members have entered, and not all have left. */
struct meeting {
    uint32_t entered, left;
    bool has_root, is_played;
    double times[];
};

struct replay {
    const struct problem *problem;
    const struct graph *graph;
    struct processors processors;
    struct network network;
    struct streams streams;
    struct player *players;
    uint8_t *marks; /* for each message */
    double *arrivals;
    struct meeting **meetings; /* for each collective */
    uint32_t playing_count;
    double last_arrival;
};

static uint32_t initiator_of(const struct message *message)
{
    return message->is_fetched ? message->to : message->from;
}

/* It looks at its event again then. */
static void wake(struct replay *replay, uint32_t rank, enum step_kind kind, uint32_t subject,
                 double at)
{
    struct player *player = &replay->players[rank];
    if (!player->is_blocked)
        return;
    const struct step *step = &replay->graph->steps[player->step];
    if (step->kind == kind && step->subject == subject) {
        player->is_blocked = false;
        processors_wait(&replay->processors, rank, at);
    }
}

/* Its payload arrives then, but for the time that it took to ask for it. */
static void arrive(struct replay *replay, uint32_t place, double at)
{
    const struct message *message = &replay->graph->messages[place];
    const double trips = message->awaits_receiver ? 2 : message->is_fetched;
    const double arrival =
        at + trips * network_latency(&replay->network, message->from, message->to);
    replay->marks[place] |= HAS_ARRIVAL;
    replay->arrivals[place] = arrival;
    replay->last_arrival = arrival > replay->last_arrival ? arrival : replay->last_arrival;
    wake(replay, message->to, STEP_RECEIVE, place, arrival);
    wake(replay, initiator_of(message), STEP_SENT, place, arrival);
}

static void launch(struct replay *replay, uint32_t place)
{
    const struct message *message = &replay->graph->messages[place];
    const uint32_t *placement = replay->network.placement;
    const double now = replay->processors.now;
    if (replay->marks[place] & HAS_LEFT)
        return;
    replay->marks[place] |= HAS_LEFT;
    if (message->bytes >= AV_TRACE_LONG_MESSAGE &&
        placement[message->from] != placement[message->to])
        streams_add(&replay->streams, place, now);
    else
        arrive(replay, place,
               network_carry(&replay->network, message->from, message->to, (double)message->bytes,
                             now));
}

static void advance_streams(struct replay *replay)
{
    const double now = replay->processors.now = agenda_due(&replay->streams.agenda);
    const uint32_t place = streams_advance(&replay->streams);
    if (place != NO_MESSAGE) {
        const struct message *message = &replay->graph->messages[place];
        arrive(replay, place, now + network_latency(&replay->network, message->from, message->to));
    }
}

static void launch_offers(struct replay *replay, struct player *player)
{
    for (size_t i = 0; i < player->offer_count; i++)
        launch(replay, player->offers[i]);
    player->offer_count = 0;
}

static void begin_message(struct replay *replay, uint32_t place)
{
    const struct message *message = &replay->graph->messages[place];
    struct player *receiver = &replay->players[message->to];
    const bool is_posted = replay->marks[place] & IS_POSTED;
    replay->marks[place] |= IS_SENT;
    if (!message->awaits_receiver || (is_posted && receiver->is_waiting)) {
        launch(replay, place);
    } else if (is_posted) {
        receiver->offers = grow(receiver->offers, receiver->offer_count, sizeof place);
        receiver->offers[receiver->offer_count++] = place;
    }
    if (replay->graph->is_mpi) {
        const uint32_t rank = initiator_of(message);
        const double half = network_latency(&replay->network, message->from, message->to) / 2;
        const struct host *host = &replay->problem->cluster->hosts[replay->network.placement[rank]];
        replay->players[rank].sending_work =
            host->speed * (half < MOST_SENDING_TIME ? half : MOST_SENDING_TIME);
    }
}

static void post(struct replay *replay, uint32_t place)
{
    replay->marks[place] |= IS_POSTED;
    if (replay->marks[place] & IS_SENT)
        launch(replay, place);
}

static double arrival_of(const struct replay *replay, uint32_t place)
{
    return replay->marks[place] & HAS_ARRIVAL ? replay->arrivals[place] : INFINITY;
}

static double confirmation_of(const struct replay *replay, uint32_t place)
{
    const struct message *message = &replay->graph->messages[place];
    return arrival_of(replay, place) +
           (message->is_fetched ? 0
                                : network_latency(&replay->network, message->to, message->from));
}

/* Otherwise nobody leaves before all have entered. */
static bool is_eager(const struct collective *collective)
{
    return collective->bytes < AV_TRACE_LONG_MESSAGE;
}

static void enter(struct replay *replay, uint32_t rank, uint32_t place)
{
    const struct collective *collective = &replay->graph->collectives[place];
    const struct group *group = &replay->graph->groups[collective->group];
    const double now = replay->processors.now;
    if (!replay->meetings[place])
        replay->meetings[place] =
            allocate(1, sizeof(struct meeting) + group->size * sizeof(double));
    struct meeting *meeting = replay->meetings[place];
    meeting->entered++;
    meeting->has_root |= rank == root_of(replay->graph, collective);
    if (meeting->is_played)
        return;
    meeting->times[place_in_group(replay->problem, collective->group, rank)] = now;
    if (spreads_from_root(collective) && is_eager(collective) ? !meeting->has_root
                                                              : meeting->entered < group->size)
        return;
    meeting->is_played = true;
    network_play(&replay->network, collective, meeting->times, now);
    for (uint32_t i = 0; i < group->size; i++)
        wake(replay, group->members[i], STEP_LEAVE, place,
             meeting->times[i] > now ? meeting->times[i] : now);
}

/* Whether the graph lets it leave, though not all have entered. */
static bool may_leave_early(const struct replay *replay, uint32_t rank, uint32_t place)
{
    const struct collective *collective = &replay->graph->collectives[place];
    if (spreads_from_root(collective))
        return replay->meetings[place]->has_root;
    return gathers_at_root(collective) && rank != root_of(replay->graph, collective);
}

static double leave(struct replay *replay, uint32_t rank, uint32_t place)
{
    const struct collective *collective = &replay->graph->collectives[place];
    struct meeting *meeting = replay->meetings[place];
    double time = 0;
    if (meeting->is_played)
        time = meeting->times[place_in_group(replay->problem, collective->group, rank)];
    else if (!(is_eager(collective) || replay->players[rank].is_let_go) ||
             !may_leave_early(replay, rank, place))
        return INFINITY;
    replay->players[rank].is_let_go = false;
    if (++meeting->left == replay->graph->groups[collective->group].size) {
        free(meeting);
        replay->meetings[place] = NULL;
    }
    return time;
}

/* Returns when the rank can go on. For INFINITY, it meets the event again once it is woken. */
static double meet_event(struct replay *replay, uint32_t rank, const struct step *step)
{
    if (step->kind != STEP_SEND && step->kind != STEP_ENTER)
        launch_offers(replay, &replay->players[rank]);
    switch ((enum step_kind)step->kind) {
    case STEP_SEND:
        begin_message(replay, step->subject);
        break;
    case STEP_SENT:
        return confirmation_of(replay, step->subject);
    case STEP_POST:
        post(replay, step->subject);
        break;
    case STEP_RECEIVE:
        post(replay, step->subject);
        return arrival_of(replay, step->subject);
    case STEP_ENTER:
        enter(replay, rank, step->subject);
        break;
    case STEP_LEAVE:
        return leave(replay, rank, step->subject);
    case STEP_PLAIN:
        break;
    }
    return 0;
}

/* Thousands of ranks take turns, which is more than the processor's own prefetching follows. */
static void fetch_ahead(const struct replay *replay, const struct step *step)
{
    __builtin_prefetch(step + 1);
    __builtin_prefetch((const char *)step + 128);
    if (step->kind <= STEP_RECEIVE) {
        __builtin_prefetch(&replay->graph->messages[step->subject]);
        __builtin_prefetch(&replay->arrivals[step->subject]);
        __builtin_prefetch(&replay->marks[step->subject]);
    }
}

/* Until it has to let time pass. */
static void play(struct replay *replay, uint32_t rank)
{
    struct processors *processors = &replay->processors;
    struct player *player = &replay->players[rank];
    player->is_waiting = false;
    while (player->step < end_step(&replay->graph->ranks[rank])) {
        const struct step *step = &replay->graph->steps[player->step];
        if (player->phase == COMPUTES && (step->cpu > 0 || player->sending_work > 0)) {
            fetch_ahead(replay, step);
            processors_compute(processors, rank,
                               player->sending_work +
                                   step->cpu * replay->problem->loads[rank].work_per_cpu);
            player->phase = SLEEPS;
            player->sending_work = 0;
            return;
        }
        if (player->phase != MEETS_EVENT && step->asleep > 0) {
            player->phase = MEETS_EVENT;
            processors_sleep(processors, rank, processors->now + step->asleep);
            return;
        }
        const double until = meet_event(replay, rank, step);
        player->is_blocked = isinf(until);
        player->phase = player->is_blocked ? MEETS_EVENT : COMPUTES;
        player->step += !player->is_blocked;
        if (until > processors->now) {
            player->is_waiting = true;
            processors_wait(processors, rank, until);
            return;
        }
    }
    replay->playing_count--;
    processors_sleep(processors, rank, INFINITY);
}

/* The real run got on, so its MPI did not hold back all that the model does. As the graph has no
 * cycle, some rank is blocked by nothing but that. */
static void break_deadlock(struct replay *replay)
{
    for (uint32_t rank = 0; rank < replay->problem->rank_count; rank++) {
        struct player *player = &replay->players[rank];
        if (!player->is_blocked)
            continue;
        const struct step *step = &replay->graph->steps[player->step];
        if (step->kind == STEP_SENT) {
            launch(replay, step->subject);
        } else if (step->kind == STEP_LEAVE && may_leave_early(replay, rank, step->subject)) {
            player->is_let_go = true;
            wake(replay, rank, STEP_LEAVE, step->subject, replay->processors.now);
        }
    }
    if (replay->processors.agenda.count == 0 && replay->streams.agenda.count == 0)
        abort();
}

double replay(const struct problem *problem, const uint32_t *placement)
{
    const struct graph *graph = problem->graph;
    struct replay replay = {
        .problem = problem,
        .graph = graph,
        .processors = processors_make(problem, placement),
        .network = network_make(problem, placement),
        .streams = streams_make(problem, placement),
        .players = allocate(graph->rank_count, sizeof *replay.players),
        .marks = allocate(graph->message_count, sizeof *replay.marks),
        .arrivals = allocate(graph->message_count, sizeof *replay.arrivals),
        .meetings = allocate(graph->collective_count, sizeof(struct meeting *)),
        .playing_count = problem->rank_count,
    };
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        replay.players[rank].step = graph->ranks[rank].first_step;
    while (replay.playing_count > 0 || replay.streams.agenda.count > 0) {
        if (agenda_due(&replay.streams.agenda) < agenda_due(&replay.processors.agenda))
            advance_streams(&replay);
        else if (replay.processors.agenda.count > 0)
            play(&replay, processors_next(&replay.processors));
        else
            break_deadlock(&replay);
    }
    const double time = fmax(replay.processors.now, replay.last_arrival);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        free(replay.players[rank].offers);
    for (size_t i = 0; i < graph->collective_count; i++)
        free(replay.meetings[i]);
    free(replay.players);
    free(replay.marks);
    free(replay.arrivals);
    free(replay.meetings);
    network_free(&replay.network);
    streams_free(&replay.streams);
    processors_free(&replay.processors);
    return time;
}

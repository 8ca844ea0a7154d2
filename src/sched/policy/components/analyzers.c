/* Each answers every reading: with its alarm, or with a message of no items for "all is well". */
#include "sched/policy/components/components.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

enum {
    OVERLOAD_MARGIN,
    OVERLOAD_PRESSURE,
    OVERLOAD_FOR,
};

struct overload_state {
    bool is_high;
    double since;
};

static void watch_load(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    struct overload_state *state = seat->state;
    const struct anyverbs_load *load = message->items;
    const double now = seat->calls->now(seat);
    if (!state->is_high)
        state->since = now;
    state->is_high = message->count > 0 &&
                     (load->own + load->outside > load->cpus + seat->parameters[OVERLOAD_MARGIN] ||
                      load->pressure > seat->parameters[OVERLOAD_PRESSURE]);
    seat->calls->post(seat, "overload", load,
                      state->is_high && now - state->since >= seat->parameters[OVERLOAD_FOR]);
}

const struct anyverbs_component overload_analyzer = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_ANALYZER,
    .name = "overload",
    .takes = PORTS(PORT("load", load)),
    .gives = PORTS(PORT("overload", load)),
    .parameters = PARAMETERS([OVERLOAD_MARGIN] = {"margin", ANYVERBS_NUMBER, 0.5, 0, 1e6},
                             [OVERLOAD_PRESSURE] = {"pressure", ANYVERBS_SHARE, 0.9, 0, 1},
                             [OVERLOAD_FOR] = {"for", ANYVERBS_SECONDS, 1, 0, 86400}),
    .state_size = sizeof(struct overload_state),
    .receive = watch_load,
};

static void watch_memory(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    const struct anyverbs_memory *memory = message->items;
    seat->calls->post(seat, "shortage", memory,
                      message->count > 0 && memory->total > 0 &&
                          (double)memory->available < seat->parameters[0]);
}

const struct anyverbs_component shortage_analyzer = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_ANALYZER,
    .name = "shortage",
    .takes = PORTS(PORT("memory", memory)),
    .gives = PORTS(PORT("shortage", memory)),
    .parameters = PARAMETERS({"below", ANYVERBS_BYTES, 64 << 20, 0, 0x1p50}),
    .receive = watch_memory,
};

enum {
    MESSAGE_COST,
    BANDWIDTH,
    CHATTER_ABOVE,
};

static int by_value(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The network can't cost a job more than all the time for which it waits. Returns whether the job
 * talks much. */
static bool weigh_job(struct anyverbs_seat *seat, struct anyverbs_chatter *items, size_t count)
{
    const struct anyverbs_job *job = latest_job(seat, items->talk.job);
    double local = 0;
    double remote = 0;
    for (size_t i = 0; i < count; i++)
        *(items[i].is_local ? &local : &remote) += items[i].share;
    const double waiting = job && job->efficiency >= 0 ? 1 - job->efficiency : 1;
    for (size_t i = 0; i < count; i++) {
        if (items[i].is_local)
            items[i].share /= fmax(local, 1);
        else if (remote > waiting)
            items[i].share *= waiting / remote;
    }
    return local + remote > seat->parameters[CHATTER_ABOVE];
}

/* A job's connections come in a row. */
static void watch_traffic(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    if (!is_type(message, "traffic"))
        return;
    const struct anyverbs_talk *talks = message->items;
    uint64_t *ends = allocate(message->count, sizeof *ends);
    for (size_t i = 0; i < message->count; i++)
        ends[i] = talks[i].own_end;
    sort(ends, message->count, sizeof *ends, by_value);

    struct anyverbs_chatter *items = allocate(message->count, sizeof *items);
    size_t count = 0;
    for (size_t i = 0, first = 0; i < message->count; i++) {
        items[count++] = (struct anyverbs_chatter){
            .talk = talks[i],
            .is_local = bsearch(&talks[i].peer_end, ends, message->count, sizeof *ends, by_value),
            .share = talks[i].messages * seat->parameters[MESSAGE_COST] +
                     talks[i].bytes / seat->parameters[BANDWIDTH]};
        if (i + 1 < message->count && strcmp(talks[i].job, talks[i + 1].job) == 0)
            continue;
        if (weigh_job(seat, items + first, count - first))
            first = count;
        count = first;
    }
    seat->calls->post(seat, "chatter", items, count);
    free(items);
    free(ends);
}

const struct anyverbs_component chatter_analyzer = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_ANALYZER,
    .name = "chatter",
    .takes = PORTS(PORT("traffic", talk), OPTIONAL_PORT("jobs", job)),
    .gives = PORTS(PORT("chatter", chatter)),
    .parameters = PARAMETERS([MESSAGE_COST] = {"message-cost", ANYVERBS_SECONDS, 20e-6, 0, 1},
                             [BANDWIDTH] = {"bandwidth", ANYVERBS_BYTES, 1e9, 1024, 0x1p50},
                             [CHATTER_ABOVE] = {"above", ANYVERBS_SHARE, 0.02, 0, 1}),
    .receive = watch_traffic,
};

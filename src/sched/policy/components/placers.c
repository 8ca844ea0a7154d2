/* The managers that keep the table of nodes and place new jobs. */
#include "sched/policy/components/components.h"

#include <math.h>

static void report_node(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    (void)message;
    const struct anyverbs_message load = seat->calls->latest(seat, "load");
    const struct anyverbs_message memory = seat->calls->latest(seat, "memory");
    if (load.count == 0)
        return;
    const struct anyverbs_report report = {
        .load = *(const struct anyverbs_load *)load.items,
        .available_bytes = memory.count > 0
                               ? ((const struct anyverbs_memory *)memory.items)->available
                               : UINT64_MAX,
        .is_full = seat->calls->latest(seat, "shortage").count > 0,
    };
    seat->calls->publish(seat, &report, seat->parameters[0]);
    seat->calls->post(seat, "table", NULL, 0);
}

const struct anyverbs_component gossip_manager = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_MANAGER,
    .name = "gossip",
    .takes = PORTS(PORT("load", load), OPTIONAL_PORT("memory", memory),
                   OPTIONAL_PORT("shortage", memory)),
    .gives = PORTS(SIGNAL_PORT("table")),
    .parameters = PARAMETERS({"lifetime", ANYVERBS_SECONDS, 5, 2, 3600}),
    .receive = report_node,
};

/* Counts from this node, so that nodes which all take submissions don't all begin at the same. */
static void place_in_turn(struct anyverbs_seat *seat, const struct anyverbs_message *submission)
{
    (void)submission;
    size_t *turn = seat->state;
    const struct cluster_view view = view_cluster(seat);
    for (size_t tried = 0; tried < view.count; tried++) {
        const size_t node = (view.self + (*turn)++) % view.count;
        if (view.nodes[node].is_open) {
            seat->calls->place(seat, node);
            return;
        }
    }
}

const struct anyverbs_component round_robin_manager = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_MANAGER,
    .name = "round-robin",
    .takes = PORTS(SIGNAL_PORT("submission")),
    .state_size = sizeof(size_t),
    .receive = place_in_turn,
};

/* Measured loads differ by a little even where they are the same. */
static double rough_load(const struct anyverbs_node *node)
{
    return round(node->load * 4) / 4;
}

/* With one more job. */
static bool is_no_worse(const struct anyverbs_node *one, const struct anyverbs_node *other)
{
    const double more = (rough_load(one) + 1) / one->cpus - (rough_load(other) + 1) / other->cpus;
    return more != 0
               ? more < 0
               : (double)one->quiet_jobs / one->cpus <= (double)other->quiet_jobs / other->cpus;
}

/* Quiet jobs may yet become busy, so they are spread wherever the loads allow. */
static bool is_worth_leaving(const struct anyverbs_node *own, const struct anyverbs_node *other,
                             double margin)
{
    return (rough_load(other) + margin) / other->cpus < rough_load(own) / own->cpus ||
           (is_no_worse(other, own) &&
            ((double)other->quiet_jobs + fmax(margin, 1)) / other->cpus <=
                (double)own->quiet_jobs / own->cpus);
}

/* Among equals it takes the last, counting round from this node: each submitter has its own. */
static void place_by_load(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    if (!is_type(message, "submission"))
        return;
    const struct cluster_view view = view_cluster(seat);
    size_t best = view.self;
    for (size_t step = 1; step < view.count; step++) {
        const size_t index = (view.self + step) % view.count;
        const struct anyverbs_node *node = &view.nodes[index];
        if (node->is_fresh && (best == view.self || is_no_worse(node, &view.nodes[best])))
            best = index;
    }
    const struct anyverbs_node *own = &view.nodes[view.self];
    if (!own->is_open || is_worth_leaving(own, &view.nodes[best], seat->parameters[0]))
        seat->calls->place(seat, best);
}

const struct anyverbs_component least_loaded_manager = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_MANAGER,
    .name = "least-loaded",
    .takes = PORTS(SIGNAL_PORT("submission"), SIGNAL_PORT("table")),
    .parameters = PARAMETERS({"margin", ANYVERBS_NUMBER, 1, 0, 1e6}),
    .receive = place_by_load,
};

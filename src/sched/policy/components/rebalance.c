/* On an overloaded node, proposes a better one for each job that could go. */
#include "sched/policy/components/components.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

enum {
    MARGIN,
    LEAST_LOAD,
    PATIENCE,
};

/* Nodes within this of each other's load count as equal. */
static const double load_noise = 0.25;
static const double least_wait = 0.9; /* three readings, since one may be noise */
static const double longest_wait = 60;
static const double least_elder_age = 0.9; /* as a share of the oldest job's */

struct imbalance {
    bool is_seen;
    double since;
    size_t elders;
};

/* The search begins at a random place, so that donors spread over targets that are equally good. */
static size_t choose_target(const struct cluster_view *view, const struct anyverbs_job *job,
                            size_t start)
{
    size_t best = view->self;
    double least = INFINITY;
    for (size_t step = 0; step < view->count; step++) {
        const size_t index = (start + step) % view->count;
        const struct anyverbs_node *node = &view->nodes[index];
        if (index != view->self && node->takes_moves && job_fits(job, node) &&
            (node->load + job->load + load_noise) / node->cpus < least) {
            best = index;
            least = (node->load + job->load) / node->cpus;
        }
    }
    return best;
}

/* On a node with many CPUs one job hardly speeds up, but together they gain an idle CPU. */
static double cpus_gained(const struct anyverbs_node *from, const struct anyverbs_node *to,
                          double load)
{
    const double before = fmin(from->cpus, from->load) + fmin(to->cpus, to->load);
    return fmin(from->cpus, from->load - load) + fmin(to->cpus, to->load + load) - before;
}

static bool propose(struct anyverbs_seat *seat, const struct cluster_view *view,
                    const struct anyverbs_job *job, size_t start,
                    struct anyverbs_proposal *proposal)
{
    if (!job->may_move || job->load < seat->parameters[LEAST_LOAD])
        return false;
    const size_t target = choose_target(view, job, start);
    const struct anyverbs_node *from = &view->nodes[view->self];
    const struct anyverbs_node *to = &view->nodes[target];
    const double share =
        fmax(speed_gain(from, to, job->load), cpus_gained(from, to, job->load) / job->load);
    /* The target must end up less crowded than this node was, so the job has no cause to return. */
    *proposal = (struct anyverbs_proposal){
        .node = target,
        .gain = time_left(job) * (share - local_chatter(seat, job)),
        .most_load = from->load / from->cpus * to->cpus - seat->parameters[MARGIN]};
    memcpy(proposal->job, job->id, sizeof proposal->job);
    return target != view->self && proposal->gain > 0 &&
           to->load + job->load <= proposal->most_load;
}

/* Jobs that began together end at about the same time, and the gap that the first leave closes by
 * itself. */
static double time_to_wait(const struct anyverbs_seat *seat, const struct anyverbs_job *job)
{
    return fmax(fmax(least_wait, job->move_cost),
                fmin(seat->parameters[PATIENCE] * job->age, longest_wait));
}

/* The oldest job, and those that began with it. Once one of them ends, the rest may be about to. */
static size_t count_elders(const struct anyverbs_job *jobs, size_t count)
{
    double oldest = 0;
    for (size_t i = 0; i < count; i++)
        oldest = fmax(oldest, jobs[i].age);
    size_t elders = 0;
    for (size_t i = 0; i < count; i++)
        elders += jobs[i].age >= least_elder_age * oldest;
    return elders;
}

static void relieve(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    struct imbalance *imbalance = seat->state;
    if (!is_type(message, "overload"))
        return;
    const double now = seat->calls->now(seat);
    const struct anyverbs_message listed = seat->calls->latest(seat, "jobs");
    const struct anyverbs_job *jobs = listed.items;
    const size_t elders = count_elders(jobs, listed.count);
    /* One that has just been moved away leaves the node resting. */
    const bool has_elder_ended = elders < imbalance->elders && seat->calls->may_give(seat);
    if (!imbalance->is_seen || has_elder_ended)
        imbalance->since = now;
    imbalance->elders = elders;
    imbalance->is_seen = false;
    if (message->count == 0)
        return;
    const struct cluster_view view = view_cluster(seat);
    const size_t start = (size_t)(seat->calls->random(seat) * (double)view.count);
    struct anyverbs_proposal *proposals = allocate(listed.count, sizeof *proposals);
    size_t count = 0;
    for (size_t i = 0; i < listed.count; i++) {
        if (propose(seat, &view, &jobs[i], start, &proposals[count])) {
            imbalance->is_seen = true;
            count += now - imbalance->since >= time_to_wait(seat, &jobs[i]);
        }
    }
    if (count > 0)
        seat->calls->post(seat, "proposal", proposals, count);
    free(proposals);
}

const struct anyverbs_component rebalance_manager = {
    .version = ANYVERBS_POLICY_VERSION,
    .layer = ANYVERBS_MANAGER,
    .name = "rebalance",
    .takes = PORTS(PORT("overload", load), PORT("jobs", job), SIGNAL_PORT("table"),
                   OPTIONAL_PORT("chatter", chatter)),
    .gives = PORTS(PORT("proposal", proposal)),
    .parameters = PARAMETERS([MARGIN] = {"margin", ANYVERBS_NUMBER, 0.5, 0.1, 1e6},
                             [LEAST_LOAD] = {"least-load", ANYVERBS_NUMBER, 0.25, 0.01, 1e6},
                             [PATIENCE] = {"patience", ANYVERBS_SHARE, 0.08, 0, 1}),
    .state_size = sizeof(struct imbalance),
    .receive = relieve,
};

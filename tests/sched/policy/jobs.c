/* The simulated jobs: their share of the CPUs, what is measured of them, and their moves. */
#include "simulator.h"

#include "core/list.h"
#include "core/numbers.h"
#include "inject/dice.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    USUAL_JOB_BYTES = 32 << 20
};

static const double settling_time = 1.5;

static bool is_running(const struct sim_job *job)
{
    return job->node && !job->target && !job->is_suspended;
}

static double load_of(const struct sim_node *node)
{
    double load = node->arriving;
    for (const struct sim_job *job = node->jobs; job; job = job->next)
        load += !job->is_suspended;
    return load;
}

static double efficiency_of(const struct sim_job *job)
{
    const bool is_apart = job->partner && job->partner->node && job->partner->node != job->node;
    return is_apart ? 1 / (1 + job->messages * job->sim->setup.message_cost) : 1;
}

static double speed_of(const struct sim_job *job, double load)
{
    return is_running(job) ? fmin(1, job->node->cpus / load) * efficiency_of(job) : 0;
}

/* Call it before anything that changes its jobs' speeds. */
static void advance(struct sim_node *node)
{
    const double now = sim_time(node->sim);
    const double load = load_of(node);
    for (struct sim_job *job = node->jobs; job; job = job->next)
        job->work -= speed_of(job, load) * (now - node->advanced_to);
    node->advanced_to = now;
    av_timer_move(&node->sim->timers, &node->completion, node->sim->now);
}

static void advance_around(struct sim_job *job)
{
    advance(job->node);
    if (job->partner && job->partner->node)
        advance(job->partner->node);
}

static void take_off(struct sim_job *job)
{
    struct sim_job **link = &job->node->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    job->node = NULL;
}

static void put_on(struct sim_job *job, struct sim_node *node)
{
    job->node = node;
    job->next = node->jobs;
    node->jobs = job;
}

static void complete_jobs(struct av_timer *timer, av_time now)
{
    struct sim_node *node = AV_CONTAINER(timer, struct sim_node, completion);
    struct simulator *sim = node->sim;
    advance(node);
    for (struct sim_job *job = node->jobs; job; job = job->next) {
        if (is_running(job) && job->work < 1e-6) {
            advance_around(job);
            take_off(job);
            job->ended_at = sim_time(sim);
            sim->finished++;
        }
    }
    const double load = load_of(node);
    double soonest = 86400;
    for (const struct sim_job *job = node->jobs; job; job = job->next)
        if (is_running(job))
            soonest = fmin(soonest, job->work / speed_of(job, load));
    av_timer_move(&sim->timers, timer, AV_MAX(sim_after(sim, soonest), now + 1));
}

void sim_open_cpus(struct sim_node *node)
{
    av_timer_init(&node->completion, complete_jobs);
}

static void end_move(struct av_timer *timer, av_time now)
{
    struct sim_job *job = AV_CONTAINER(timer, struct sim_job, arrival);
    struct sim_node *source = job->node;
    struct sim_node *target = job->target;
    advance_around(job);
    advance(target);
    target->arriving--;
    job->target = NULL;
    const struct engine_outcome outcome = {
        job->id, !job->fails_to_move && !target->fails_to_restore && source->side == target->side,
        job->bytes, (av_time)((sim_time(job->sim) - job->frozen_at) * AV_SECOND)};
    if (outcome.has_moved) {
        take_off(job);
        put_on(job, target);
        job->moves++;
        job->sim->moves++;
    }
    engine_move_ended(source->engine, &outcome, now);
    sim_rearm(source);
}

bool sim_move(void *context, const char *id, const char *address)
{
    struct sim_node *node = context;
    struct simulator *sim = node->sim;
    struct sim_job *job = sim->jobs[strtoul(id, NULL, 10)];
    if (!job->node)
        return false;
    struct sim_node *target = sim_node_at(sim, address);
    if (job->node != node || !is_running(job) || target == node || !node->can_move ||
        !target->can_move)
        die(EXIT_OWN_ERROR, "%s may not move job %s to %s", node->address, id, address);
    advance(node);
    advance(target);
    job->target = target;
    job->frozen_at = sim_time(sim);
    job->attempts++;
    sim->attempts++;
    target->arriving++;
    sim->most_arriving = AV_MAX(sim->most_arriving, target->arriving);
    av_timer_move(&sim->timers, &job->arrival,
                  sim_after(sim, sim->setup.restart + (double)job->bytes / sim->setup.bandwidth));
    return true;
}

static uint64_t end_of(const struct sim_job *job)
{
    return av_scramble(strtoul(job->id, NULL, 10));
}

void sim_take_reading(struct sim_node *node)
{
    struct simulator *sim = node->sim;
    const size_t count = sim_jobs_on(sim, (size_t)(node - sim->nodes));
    struct anyverbs_job *jobs = allocate(count, sizeof *jobs);
    struct anyverbs_talk *talks = allocate(count, sizeof *talks);
    struct engine_reading reading = {.figures = {.load.cpus = node->cpus,
                                                 .memory = {UINT64_C(64) << 30, node->free_bytes},
                                                 .jobs = jobs,
                                                 .talks = talks},
                                     .can_move = node->can_move};
    struct anyverbs_reading *figures = &reading.figures;
    for (const struct sim_job *job = node->jobs; job; job = job->next) {
        struct anyverbs_job *seen = &jobs[figures->job_count++];
        *seen = (struct anyverbs_job){
            .load = is_running(job) ? 1 + sim->setup.noise * (2 * sim_random(sim) - 1) : 0,
            .age = sim_time(sim) - job->started_at,
            .efficiency = efficiency_of(job),
            .bytes = job->bytes,
            .may_move = is_running(job)};
        memcpy(seen->id, job->id, sizeof seen->id);
        figures->load.own += seen->load;
        figures->load.quiet_jobs += job->is_suspended || seen->age < settling_time;
        if (is_running(job) && job->partner && is_running(job->partner)) {
            struct anyverbs_talk *talk = &talks[figures->talk_count++];
            *talk = (struct anyverbs_talk){.own_end = end_of(job),
                                           .peer_end = end_of(job->partner),
                                           .messages = job->messages * efficiency_of(job)};
            memcpy(talk->job, job->id, sizeof talk->job);
        }
    }
    figures->load.pressure = fmin(1, fmax(0, figures->load.own / node->cpus - 1));
    engine_take_reading(node->engine, &reading, sim->now);
    free(jobs);
    free(talks);
}

static struct sim_job *start_job(struct sim_node *node, double work)
{
    struct simulator *sim = node->sim;
    struct sim_job *job = allocate(1, sizeof *job);
    *job = (struct sim_job){
        .sim = sim, .work = work, .bytes = USUAL_JOB_BYTES, .started_at = sim_time(sim)};
    snprintf(job->id, sizeof job->id, "%zu", sim->job_count);
    av_timer_init(&job->arrival, end_move);
    sim->jobs = grow(sim->jobs, sim->job_count, sizeof job);
    sim->jobs[sim->job_count++] = job;
    advance(node);
    put_on(job, node);
    return job;
}

struct sim_job *sim_start_on(struct simulator *sim, size_t node, double work)
{
    engine_count_start(sim->nodes[node].engine, sim->nodes[node].address, sim->now);
    return start_job(&sim->nodes[node], work);
}

struct sim_job *sim_submit(struct simulator *sim, size_t node, double work)
{
    const size_t chosen =
        (size_t)(sim_node_at(sim, engine_place(sim->nodes[node].engine, sim->now)) - sim->nodes);
    return chosen == node ? start_job(&sim->nodes[node], work) : sim_start_on(sim, chosen, work);
}

void sim_pair(struct sim_job *a, struct sim_job *b, double messages)
{
    advance(a->node);
    advance(b->node);
    a->partner = b;
    b->partner = a;
    a->messages = b->messages = messages;
}

size_t sim_jobs_on(const struct simulator *sim, size_t node)
{
    size_t count = 0;
    for (const struct sim_job *job = sim->nodes[node].jobs; job; job = job->next)
        count++;
    return count;
}

size_t sim_node_of(const struct sim_job *job)
{
    return (size_t)(job->node - job->sim->nodes);
}

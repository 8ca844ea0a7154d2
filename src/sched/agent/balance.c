#include "sched/agent/balance.h"

#include "sched/agent/jobs.h"
#include "sched/agent/members.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "sched/policy/readings.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct balance {
    struct readings *readings;
    av_time read_at;
    struct anyverbs_load load;
    struct anyverbs_memory memory;
    /* A move that waits for the engine to return, if `job` is not "". */
    char job[JOB_ID_SIZE];
    char node[MESH_NODE_SIZE];
};

static void send_for_engine(void *context, const char *node, uint16_t type, const void *bytes,
                            size_t length)
{
    struct agent *agent = context;
    if (is_reachable(agent, node) && mesh_backlog(agent->mesh, node) < MESH_FULL_BACKLOG)
        mesh_send(agent->mesh, node, type, bytes, length);
}

static bool move_for_engine(void *context, const char *id, const char *node)
{
    const struct agent *agent = context;
    struct balance *balance = agent->balance;
    const struct job *job = find_job(agent, id);
    if (balance->job[0] || !job || !job->keeper || job->is_held || job->facts.is_cancelled)
        return false;
    snprintf(balance->job, sizeof balance->job, "%s", id);
    snprintf(balance->node, sizeof balance->node, "%s", node);
    return true;
}

void balance_open(struct agent *agent)
{
    agent->balance = allocate(1, sizeof *agent->balance);
    agent->balance->readings = readings_open();
    static struct engine_host host = {.send = send_for_engine, .move = move_for_engine};
    host.context = agent;
    agent->engine = engine_create(own_address(agent), av_random(), &host, av_clock());
}

static void pass_members_on(struct agent *agent, av_time now)
{
    if (!agent->have_members_changed)
        return;
    agent->have_members_changed = false;
    struct engine_member *members = allocate(agent->members.count, sizeof *members);
    for (size_t i = 0; i < agent->members.count; i++) {
        const struct member *member = agent->members.items[i];
        members[i] = (struct engine_member){member->card.address,
                                            member->has_spoken && !member->card.silent_since};
    }
    engine_set_members(agent->engine, members, agent->members.count, now);
    free(members);
}

static void take_reading(struct agent *agent, av_time now)
{
    struct watched_job *watched = allocate(agent->jobs.count + 1, sizeof *watched);
    size_t count = 0;
    const uint64_t today = av_calendar_time();
    for (size_t i = 0; i < agent->jobs.count; i++) {
        const struct job *job = agent->jobs.items[i];
        const struct job_record *record = &job->facts.record;
        if (job->keeper)
            watched[count++] = (struct watched_job){
                .id = record->id,
                .pid = (pid_t)record->pid,
                .age = today > record->submitted ? today - record->submitted : 0,
                .is_suspended = record->state == JOB_SUSPENDED,
                .is_held =
                    record->state == JOB_MOVING || job->facts.is_cancelled || !job->is_movable,
            };
    }
    struct balance *balance = agent->balance;
    struct engine_reading reading = readings_take(balance->readings, watched, count, now);
    reading.can_move = keeper_can_move(&(struct keeper_why){0}) == 0;
    engine_take_reading(agent->engine, &reading, now);
    balance->read_at = now;
    balance->load = reading.figures.load;
    balance->memory = reading.figures.memory;
    free(watched);
}

av_time balance_deadline(const struct agent *agent)
{
    const av_time reading = agent->balance->read_at + ENGINE_READING_INTERVAL;
    const av_time engine = engine_deadline(agent->engine);
    return agent->balance->job[0] ? 0 : engine < reading ? engine : reading;
}

void balance_work(struct agent *agent, av_time now)
{
    struct balance *balance = agent->balance;
    pass_members_on(agent, now);
    if (!balance->read_at || balance->read_at + ENGINE_READING_INTERVAL <= now)
        take_reading(agent, now);
    if (engine_deadline(agent->engine) <= now)
        engine_run(agent->engine, now);
    if (balance->job[0]) {
        moves_migrate(agent->moves, NULL, balance->job, balance->node);
        balance->job[0] = '\0';
    }
}

const char *balance_place(struct agent *agent)
{
    const av_time now = av_clock();
    pass_members_on(agent, now);
    return engine_place(agent->engine, now);
}

void balance_describe(struct agent *agent, struct node_view *view)
{
    const av_time now = av_clock();
    const struct balance *balance = agent->balance;
    const struct anyverbs_node *node = engine_node(agent->engine, view->card.address, now);
    if (strcmp(view->card.address, own_address(agent)) == 0) {
        const bool is_published = node->age <= 2.0 * ENGINE_READING_INTERVAL / AV_SECOND;
        view->cpus = balance->load.cpus;
        view->load = is_published ? node->load : balance->load.own + balance->load.outside;
        view->pressure = balance->load.pressure;
        view->available_bytes = (double)balance->memory.available;
        view->age = (double)(now - balance->read_at) / AV_SECOND;
    } else if (node && isfinite(node->age)) {
        view->cpus = node->cpus;
        view->load = node->load;
        view->pressure = node->pressure;
        view->available_bytes = (double)node->available_bytes;
        view->age = node->age;
    } else {
        view->cpus = view->load = view->pressure = view->available_bytes = view->age = NAN;
    }
}

/* The clock and the network. */
#include "simulator.h"

#include "core/list.h"
#include "core/numbers.h"
#include "inject/dice.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdio.h>
#include <stdlib.h>

#define ADDRESS_PREFIX "node"

struct packet {
    struct av_timer timer;
    struct sim_node *from, *to;
    uint16_t type;
    size_t length;
    uint8_t bytes[];
};

struct sim_setup sim_usual(const char *policy, size_t node_count, uint64_t seed)
{
    return (struct sim_setup){.seed = seed,
                              .node_count = node_count,
                              .policy = policy,
                              .cpus = 1,
                              .delay = 0.001,
                              .noise = 0.05,
                              .restart = 0.5,
                              .bandwidth = 100e6,
                              .message_cost = 20e-6};
}

double sim_time(const struct simulator *sim)
{
    return (double)sim->now / AV_SECOND;
}

av_time sim_after(const struct simulator *sim, double seconds)
{
    return sim->now + (av_time)(seconds * AV_SECOND);
}

double sim_random(struct simulator *sim)
{
    return (double)(av_scramble(sim->dice++) >> 11) * 0x1p-53;
}

struct sim_node *sim_node_at(struct simulator *sim, const char *address)
{
    return &sim->nodes[strtoul(address + strlen(ADDRESS_PREFIX), NULL, 10)];
}

void sim_rearm(struct sim_node *node)
{
    const av_time due = engine_deadline(node->engine);
    if (due != AV_NEVER)
        av_timer_move(&node->sim->timers, &node->alarm, due);
}

static void run_engine(struct av_timer *timer, av_time now)
{
    struct sim_node *node = AV_CONTAINER(timer, struct sim_node, alarm);
    engine_run(node->engine, now);
    sim_rearm(node);
}

static void read_node(struct av_timer *timer, av_time now)
{
    struct sim_node *node = AV_CONTAINER(timer, struct sim_node, reading);
    av_timer_move(&node->sim->timers, timer, now + ENGINE_READING_INTERVAL);
    sim_take_reading(node);
    sim_rearm(node);
}

static void deliver(struct av_timer *timer, av_time now)
{
    struct packet *packet = AV_CONTAINER(timer, struct packet, timer);
    if (packet->from->side == packet->to->side &&
        !engine_receive(packet->to->engine, packet->from->address, packet->type, packet->bytes,
                        packet->length, now))
        die(EXIT_OWN_ERROR, "%s can't read what %s sent", packet->to->address,
            packet->from->address);
    sim_rearm(packet->to);
    free(packet);
}

static void send_packet(void *context, const char *address, uint16_t type, const void *bytes,
                        size_t length)
{
    struct sim_node *from = context;
    struct simulator *sim = from->sim;
    struct sim_node *to = sim_node_at(sim, address);
    if (length > ENGINE_MOST_MESSAGE_BYTES)
        die(EXIT_OWN_ERROR, "%s sent a message of %zu bytes", from->address, length);
    from->messages++;
    from->bytes += length;
    from->has_written_to[to - sim->nodes] = true;
    if (sim_random(sim) < sim->setup.loss)
        return;
    struct packet *packet = allocate(1, sizeof *packet + length);
    *packet = (struct packet){.from = from, .to = to, .type = type, .length = length};
    memcpy(packet->bytes, bytes, length);
    av_timer_init(&packet->timer, deliver);
    av_timer_move(&sim->timers, &packet->timer,
                  sim_after(sim, sim->setup.delay * (0.5 + sim_random(sim))));
}

void sim_swap(struct sim_node *node, const char *policy)
{
    char why[POLICY_WHY_SIZE];
    const char *shipped = shipped_policy_text(policy);
    struct policy *loaded = policy_load(shipped ? shipped : policy, "policy", why);
    if (!loaded || !engine_prepare(node->engine, loaded, why))
        die(EXIT_OWN_ERROR, "%s", why);
    engine_commit(node->engine, node->sim->now);
}

void sim_tell_members(struct simulator *sim)
{
    const size_t count = sim->setup.node_count;
    struct engine_member *members = allocate(count, sizeof *members);
    for (size_t i = 0; i < count; i++) {
        struct sim_node *node = &sim->nodes[i];
        for (size_t j = 0; j < count; j++)
            members[j] =
                (struct engine_member){sim->nodes[j].address, sim->nodes[j].side == node->side};
        engine_set_members(node->engine, members, count, sim->now);
        sim_rearm(node);
    }
    free(members);
}

size_t sim_known(struct simulator *sim, size_t node)
{
    size_t known = 0;
    for (size_t i = 0; i < sim->setup.node_count; i++)
        known += engine_node(sim->nodes[node].engine, sim->nodes[i].address, sim->now)->is_fresh;
    return known;
}

struct simulator *sim_open(const struct sim_setup *setup)
{
    struct simulator *sim = allocate(1, sizeof *sim);
    *sim = (struct simulator){.setup = *setup,
                              .dice = av_scramble(setup->seed),
                              .nodes = allocate(setup->node_count, sizeof *sim->nodes)};
    for (size_t i = 0; i < setup->node_count; i++) {
        struct sim_node *node = &sim->nodes[i];
        *node = (struct sim_node){.sim = sim,
                                  .cpus = setup->cpus,
                                  .free_bytes = UINT64_C(16) << 30,
                                  .can_move = true,
                                  .has_written_to = allocate(setup->node_count, sizeof(bool))};
        snprintf(node->address, sizeof node->address, ADDRESS_PREFIX "%zu", i);
        const struct engine_host host = {node, send_packet, sim_move};
        node->engine = engine_create(node->address, av_roll(setup->seed, i, 0), &host, 0);
        sim_swap(node, setup->policy);
        sim_open_cpus(node);
        av_timer_init(&node->alarm, run_engine);
        av_timer_init(&node->reading, read_node);
        av_timer_move(&sim->timers, &node->reading,
                      (av_time)(sim_random(sim) * (double)ENGINE_READING_INTERVAL));
    }
    sim_tell_members(sim);
    return sim;
}

static struct av_timer *take_first(struct simulator *sim)
{
    struct av_timer *timer = sim->timers.first;
    sim->now = AV_MAX(sim->now, timer->due);
    av_timer_cancel(&sim->timers, timer);
    return timer;
}

void sim_close(struct simulator *sim)
{
    while (sim->timers.first) {
        struct av_timer *timer = take_first(sim);
        if (timer->expire == deliver)
            free(AV_CONTAINER(timer, struct packet, timer));
    }
    for (size_t i = 0; i < sim->setup.node_count; i++) {
        engine_destroy(sim->nodes[i].engine);
        free(sim->nodes[i].has_written_to);
    }
    for (size_t i = 0; i < sim->job_count; i++)
        free(sim->jobs[i]);
    free(sim->jobs);
    free(sim->nodes);
    free(sim);
}

void sim_run(struct simulator *sim, double seconds)
{
    const av_time end = sim_after(sim, seconds);
    while (sim->timers.first->due <= end) {
        struct av_timer *timer = take_first(sim);
        timer->expire(timer, sim->now);
    }
    sim->now = end;
}

void sim_finish(struct simulator *sim)
{
    const av_time limit = sim_after(sim, 86400);
    while (sim->finished < sim->job_count) {
        struct av_timer *timer = take_first(sim);
        timer->expire(timer, sim->now);
        if (sim->now > limit)
            die(EXIT_OWN_ERROR, "%zu jobs have not ended in a day", sim->job_count - sim->finished);
    }
}

/* What the scheduler's engines say to each other, spoilt on its way through a simulated cluster. */
#include "target.h"

#include "sched/policy/simulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    NODES = 3
};

/* The linker sends the simulator's calls to the first. */
bool __wrap_engine_receive(struct engine *engine, const char *sender, uint16_t type,
                           const void *bytes, size_t length, av_time now);
bool __real_engine_receive(struct engine *engine, const char *sender, uint16_t type,
                           const void *bytes, size_t length, av_time now);

bool __wrap_engine_receive(struct engine *engine, const char *sender, uint16_t type,
                           const void *bytes, size_t length, av_time now)
{
    static const char *const senders[] = {"node0", "node1", "node2", "stranger"};
    uint8_t spoilt[ENGINE_MOST_MESSAGE_BYTES];
    EXPECT(length <= sizeof spoilt);
    memcpy(spoilt, bytes, length);
    length = input_garble(spoilt, length);
    /* Of the very size, so that the sanitizer sees a read past its end. */
    uint8_t *copy = malloc(length + !length);
    EXPECT(copy);
    memcpy(copy, spoilt, length);
    if (!__real_engine_receive(engine, sender, type, copy, length, now))
        target_reached("malformed");
    if (input_rarely())
        __real_engine_receive(engine, ONE_OF(senders), (uint16_t)input_near(type), copy, length,
                              now);
    free(copy);
    return true;
}

static void check_tables(struct simulator *sim)
{
    for (size_t i = 0; i < NODES; i++) {
        for (size_t j = 0; j < NODES; j++) {
            const struct anyverbs_node *node =
                engine_node(sim->nodes[i].engine, sim->nodes[j].address, sim->now);
            EXPECT(node->cpus > 0 && node->load >= 0 && isfinite(node->cpus) && node->age >= 0);
        }
    }
}

static void run_input(void)
{
    struct sim_setup setup = sim_usual("talkers", NODES, input_byte());
    setup.cpus = 2;
    struct simulator *sim = sim_open(&setup);
    struct sim_job *first = sim_start_on(sim, 0, 12);
    struct sim_job *second = sim_start_on(sim, 1, 12);
    sim_pair(first, second, 50e3);
    for (unsigned left = input_below(6); left > 0; left--)
        sim_start_on(sim, 2, 5);
    for (int step = 0; step < 8; step++) {
        sim_run(sim, 1);
        check_tables(sim);
        if (input_rarely())
            sim_submit(sim, input_below(NODES), 1);
    }
    if (first->node && first->node == second->node)
        target_reached("talkers together");
    sim_finish(sim);
    sim_close(sim);
}

const struct target target = {
    .run = run_input,
    .milestones = (const char *const[]){"malformed", "talkers together", NULL},
};

/* A cluster of real engines in simulated time. Jobs share their node's CPUs evenly, messages are
 * delayed and lost, and the same seed gives the same run. Times are in seconds. */
#ifndef TEST_SCHED_POLICY_SIMULATOR_H
#define TEST_SCHED_POLICY_SIMULATOR_H

#include "sched/policy/engine.h"

struct sim_setup {
    uint64_t seed;
    size_t node_count;
    const char *policy; /* a shipped one's name, or a text */
    double cpus;
    double delay; /* of a message, on average */
    double loss;
    double noise; /* the greatest relative error of a job's measured load */
    /* A move stops its job for restart + bytes / bandwidth, and takes a CPU at each end. */
    double restart;
    double bandwidth;
    double message_cost; /* what the network adds to each of a job's messages */
};

struct sim_job {
    char id[ANYVERBS_JOB_ID_SIZE];
    struct simulator *sim;
    struct sim_node *node;   /* NULL once it is done */
    struct sim_node *target; /* while it moves */
    struct sim_job *next;
    struct av_timer arrival;
    double work; /* left, in seconds of a CPU */
    uint64_t bytes;
    bool is_suspended;
    bool fails_to_move;
    struct sim_job *partner;
    double messages; /* with it, in a second */
    double started_at, ended_at, frozen_at;
    unsigned attempts, moves;
};

struct sim_node {
    char address[32];
    struct simulator *sim;
    struct engine *engine;
    struct av_timer reading, alarm, completion;
    struct sim_job *jobs;
    double advanced_to;
    unsigned arriving;
    double cpus;
    uint64_t free_bytes;
    bool can_move;
    bool fails_to_restore;
    unsigned side;            /* messages pass only between nodes of the same */
    uint64_t messages, bytes; /* sent */
    bool *has_written_to;
};

struct simulator {
    struct sim_setup setup;
    av_time now;
    uint64_t dice;
    struct av_timers timers;
    struct sim_node *nodes;
    struct sim_job **jobs;
    size_t job_count, finished;
    unsigned attempts, moves;
    unsigned most_arriving; /* at one node at once */
};

struct sim_setup sim_usual(const char *policy, size_t node_count, uint64_t seed);
struct simulator *sim_open(const struct sim_setup *setup);
void sim_close(struct simulator *sim);

double sim_time(const struct simulator *sim);
double sim_random(struct simulator *sim);
void sim_run(struct simulator *sim, double seconds);
/* Until every job is done. */
void sim_finish(struct simulator *sim);

/* Lets that node's policy place it. */
struct sim_job *sim_submit(struct simulator *sim, size_t node, double work);
struct sim_job *sim_start_on(struct simulator *sim, size_t node, double work);
void sim_pair(struct sim_job *a, struct sim_job *b, double messages);
size_t sim_jobs_on(const struct simulator *sim, size_t node);
size_t sim_node_of(const struct sim_job *job);

void sim_swap(struct sim_node *node, const char *policy);
/* Tells each node which others are on its side. */
void sim_tell_members(struct simulator *sim);
/* How many nodes it has recent figures of, itself included. */
size_t sim_known(struct simulator *sim, size_t node);

/* For the simulator's own files. */
av_time sim_after(const struct simulator *sim, double seconds);
void sim_rearm(struct sim_node *node);
void sim_open_cpus(struct sim_node *node);
void sim_take_reading(struct sim_node *node);
bool sim_move(void *context, const char *id, const char *address);
struct sim_node *sim_node_at(struct simulator *sim, const char *address);

#endif

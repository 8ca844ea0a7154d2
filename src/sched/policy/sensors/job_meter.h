/* What one job has used between two looks at it. */
#ifndef AV_SCHED_POLICY_SENSORS_JOB_METER_H
#define AV_SCHED_POLICY_SENSORS_JOB_METER_H

#include "core/timer.h"
#include "sched/policy/sensors/census.h"

#include <anyverbs/policy.h>

enum {
    MOST_TALKS = 32 /* the busiest of a job */
};

struct thread_clock {
    pid_t id;
    av_time running;
    av_time waiting;
};

struct publisher;

/* Begins as zeroes but for the first two. */
struct job_meter {
    char id[ANYVERBS_JOB_ID_SIZE];
    pid_t root;
    av_time read_at; /* 0 before the first look */
    struct thread_clock *threads;
    size_t thread_count;
    struct publisher *publishers;
    size_t publisher_count;

    double running; /* in CPUs */
    double waiting; /* for one */
    uint64_t bytes;
    double efficiency;
    struct anyverbs_talk *talks;
    size_t talk_count;
};

void job_meter_read(struct job_meter *meter, int proc, const struct census *census, av_time now);
void job_meter_free(struct job_meter *meter);

/* The figures that its processes publish. */
void read_publishers(struct job_meter *meter, const pid_t *pids, size_t count, av_time now);
void free_publishers(struct job_meter *meter);

#endif

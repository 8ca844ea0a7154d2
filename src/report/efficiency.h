/* The three efficiencies, as the POP Centre of Excellence defines them. */
#ifndef AV_REPORT_EFFICIENCY_H
#define AV_REPORT_EFFICIENCY_H

#include "report/snapshot.h"

/* A rank for which no time has elapsed is left out. */
void efficiency_add(struct efficiency *efficiency, const struct rank *rank, av_time elapsed,
                    av_time waiting);

/* Each is NAN where it is undefined. */
double load_balance(const struct efficiency *efficiency);
double communication_efficiency(const struct efficiency *efficiency);
double parallel_efficiency(const struct efficiency *efficiency);
double mean_useful(const struct efficiency *efficiency);
double mean_waiting(const struct efficiency *efficiency);

/* Works out the job's efficiency, and its regions'. */
void measure_job(struct job *job);

static inline bool is_timed(const struct rank *rank)
{
    return rank->figures->timing != AV_TIMING_NONE;
}

static inline av_time useful_of(av_time elapsed, av_time waiting)
{
    return elapsed > waiting ? elapsed - waiting : 0;
}

/* Whether most of its useful time has no CPU time and no run queue to match. */
bool mostly_sleeps(const struct rank *rank);

#endif

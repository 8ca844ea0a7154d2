/* HEFT with insertion: Topcuoglu, Hariri and Wu, IEEE TPDS 13(3), 2002. */
#ifndef AV_PLACE_DAG_SCHEDULE_H
#define AV_PLACE_DAG_SCHEDULE_H

#include "place/dag/dag.h"

struct booking {
    double rank, start, finish;
    uint32_t processor, site;
};

struct schedule {
    struct booking *bookings; /* for each task */
    uint32_t *order;          /* the tasks, as HEFT took them */
    double makespan;
};

struct schedule schedule_tasks(const struct dag *dag);
void schedule_free(struct schedule *schedule);

/* Its first phase, which sets the ranks and the order. */
void rank_tasks(const struct dag *dag, struct schedule *schedule);

#endif

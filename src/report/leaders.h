/* While jobs are being found, each has one rank that stands for it. */
#ifndef AV_REPORT_LEADERS_H
#define AV_REPORT_LEADERS_H

#include "report/snapshot.h"

static inline struct rank *leader_of(struct rank *rank)
{
    while (rank->leader != rank) {
        rank->leader = rank->leader->leader;
        rank = rank->leader;
    }
    return rank;
}

/* The leader is the job's first by host, start and pid. */
static inline void join(struct rank *a, struct rank *b)
{
    a = leader_of(a);
    b = leader_of(b);
    if (a < b)
        b->leader = a;
    else
        a->leader = b;
}

#endif

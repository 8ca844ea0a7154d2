/* The rig's registered memory, and a record of what a peer may change in it. */
#ifndef TESTS_FUZZ_MEMORY_H
#define TESTS_FUZZ_MEMORY_H

#include "core/window.h"

enum zone_name {
    ZONE_OPEN, /* to all that a peer can do */
    ZONE_ON_DEMAND,
    ZONE_READ_ONLY,
    ZONE_WINDOW, /* the middle of the next */
    ZONE_BEHIND_WINDOW,
    ZONE_LOCAL,   /* for receives and the results of READs */
    ZONE_FOREIGN, /* of another domain */
    ZONES,
};

enum {
    LONGEST_MESSAGE = 70000
};

struct zone {
    uint8_t *bytes;
    uint32_t length;
    uint32_t key;
    struct av_region *region; /* NULL for the window, and once deregistered */
};

extern struct zone zones[ZONES];

void memory_open(struct av_pd *pd, struct av_pd *foreign_pd);
/* Lays ZONE_WINDOW anew, for this QP. */
void memory_bind_window(const struct av_qp *qp);
void memory_deregister(enum zone_name name, struct av_endpoint *endpoint);

/* A fresh part of ZONE_LOCAL, with guard bytes round it. Its length is 0 if none is left. */
struct ibv_sge memory_lend(uint32_t length);
/* What is there now must stay. */
void memory_take_back(struct ibv_sge part);

/* Whether these bytes lie outside the zones, or in one that a peer may see. */
bool memory_may_leave(const uint8_t *bytes, size_t length);
/* Once all that was lent is back: no byte has changed but those that a key opens. */
void memory_check(void);

#endif

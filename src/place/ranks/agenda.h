/* Things that are due, each at most once, with the earliest first. */
#ifndef AV_PLACE_RANKS_AGENDA_H
#define AV_PLACE_RANKS_AGENDA_H

#include <math.h>
#include <stdint.h>

struct appointment {
    double due;
    uint32_t id;
};

/* Agendas with no id in common may share their `places`, which begin as zeroes. */
struct agenda {
    struct appointment *heap;
    uint32_t count;
    uint32_t *places; /* for each id, its place in the heap plus one */
};

void agenda_set(struct agenda *agenda, uint32_t id, double due);
/* The id need not be there. */
void agenda_remove(struct agenda *agenda, uint32_t id);

static inline double agenda_due(const struct agenda *agenda)
{
    return agenda->count > 0 ? agenda->heap[0].due : INFINITY;
}

#endif

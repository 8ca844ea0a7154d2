/* How far the hosts' clocks differ, as far as causality tells. */
#ifndef AV_PLACE_SHOW_SHIFTS_H
#define AV_PLACE_SHOW_SHIFTS_H

#include "place/show/timeline.h"

/* Gives each host the least shift, of 0 or more, with which no edge between hosts goes back in
 * time. Clocks that drift have no such shifts, and get those that fit the run's start. */
void find_shifts(struct timeline *timeline);

#endif

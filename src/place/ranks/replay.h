/* Predicting the time of a placement by playing the traced run on it. docs/place.md has the model.
 */
#ifndef AV_PLACE_RANKS_REPLAY_H
#define AV_PLACE_RANKS_REPLAY_H

#include "place/ranks/problem.h"

/* In seconds. */
double replay(const struct problem *problem, const uint32_t *placement);

#endif

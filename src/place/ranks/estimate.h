/* A quick guess at how good a placement is, from the sums of work and traffic alone. */
#ifndef AV_PLACE_RANKS_ESTIMATE_H
#define AV_PLACE_RANKS_ESTIMATE_H

#include "place/ranks/problem.h"

/* In seconds: a mean of the ranks' times in which the longest count most. Unlike the time of the
 * run, it also falls when only one of several slowest ranks gets faster. */
double estimate(const struct problem *problem, const uint32_t *placement);

#endif

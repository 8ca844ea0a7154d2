/* Links give a job less than they give a probe, above all where its requests queue behind its data.
 */
#ifndef AV_PLACE_RANKS_CALIBRATION_H
#define AV_PLACE_RANKS_CALIBRATION_H

#include "place/ranks/problem.h"

/* Where slower links would explain why the traced run took longer than its replay, makes them so.
 * `cluster` is the problem's. */
void calibrate_links(struct problem *problem, struct cluster *cluster);

#endif

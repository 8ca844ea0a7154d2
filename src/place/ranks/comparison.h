/* Showing the candidates. */
#ifndef AV_PLACE_RANKS_COMPARISON_H
#define AV_PLACE_RANKS_COMPARISON_H

#include "place/ranks/choice.h"

#include <stdio.h>

void print_comparison(FILE *stream, const struct problem *problem, const struct choice *choice);
void print_comparison_json(FILE *stream, const struct problem *problem,
                           const struct choice *choice);

#endif

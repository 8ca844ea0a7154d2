/* A schedule as text, JSON and a picture. */
#ifndef AV_PLACE_DAG_FORMATS_H
#define AV_PLACE_DAG_FORMATS_H

#include "place/dag/schedule.h"
#include "tool/words.h"

#include <stdio.h>

void print_schedule_text(FILE *stream, const struct dag *dag, const struct schedule *schedule,
                         size_t width);
void print_schedule_json(FILE *stream, const struct dag *dag, const struct schedule *schedule);
void print_gantt_text(FILE *stream, const struct dag *dag, const struct schedule *schedule,
                      size_t width);
void print_gantt_svg(FILE *stream, const struct dag *dag, const struct schedule *schedule);

/* The rest is what they share. */

/* With no unit, and as many decimals as suit that makespan. */
struct words say_moment(double time, double makespan);
/* "10 tasks on 3 processors" */
struct words say_extent(const struct dag *dag);

/* The distance between the ticks of an axis: 1, 2 or 5 times a power of ten. */
double tick_distance(double span, size_t most_ticks);

/* Printable, and with "..." for the middle if it is wider than that. The caller frees it. */
char *shortened(const char *text, size_t width);

/* The processors that a chart shows: all if they are few, and else those with a task. */
struct chart_lanes {
    uint32_t *processors;
    size_t count;
    uint32_t *lane_of; /* for each processor that is shown */
};

struct chart_lanes chart_lanes_of(const struct dag *dag, const struct schedule *schedule);
void chart_lanes_free(struct chart_lanes *lanes);

#endif

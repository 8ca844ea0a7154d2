/* What the tables say of each thing. An `interval` other than 0 adds what happened in it. */
#ifndef AV_REPORT_ROWS_H
#define AV_REPORT_ROWS_H

#include "report/snapshot.h"
#include "tool/table.h"

void add_running_rank(struct table *table, const struct rank *rank, av_time interval);
void add_reported_rank(struct table *table, const struct rank *rank);
void add_link_row(struct table *table, const struct link *link, av_time interval);
void add_region_row(struct table *table, const struct region *region);
void add_route_row(struct table *table, const struct route *route);

#endif

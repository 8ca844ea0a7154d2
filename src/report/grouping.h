/* Which ranks make a job, and what their numbers are. */
#ifndef AV_REPORT_GROUPING_H
#define AV_REPORT_GROUPING_H

#include "report/snapshot.h"

/* Needs the peers. Makes the jobs, with their names and ranks. */
void find_jobs(struct snapshot *snapshot, enum grouping grouping);

#endif

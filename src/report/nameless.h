/* Guesses at which ranks belong together where no name says so. Neither guess puts two ranks with
 * the same number in one job. */
#ifndef AV_REPORT_NAMELESS_H
#define AV_REPORT_NAMELESS_H

#include "report/snapshot.h"

/* For a launcher that gives numbers but no name, as MPICH's: ranks with the same host, command and
 * job size that started at about the same time. */
void join_launched_together(struct snapshot *snapshot);

/* Those whose lifetimes overlap, unless their launchers gave different sizes. */
void join_nameless_by_time(struct snapshot *snapshot);

#endif

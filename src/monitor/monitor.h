/* The start of monitoring, and the time that it measures: from MPI_Init to MPI_Finalize, or else
 * while the process has QPs, from the first connection on. */
#ifndef AV_MONITOR_MONITOR_H
#define AV_MONITOR_MONITOR_H

/* Publishes this process's sheet, unless it has one or the monitor is off. Takes the process lock.
 * A failure costs only the figures. */
void av_monitor_start(void);

/* These may be called under any lock. They are for the program's QPs, not the library's own. */
void av_monitor_add_qp(void);
void av_monitor_remove_qp(void);
/* A QP has got a peer. Quick if that changes nothing. */
void av_monitor_note_connection(void);

void av_monitor_begin_mpi(void);
void av_monitor_end_mpi(void);

#endif

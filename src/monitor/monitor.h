/* The start of monitoring, and the time that it measures: from MPI_Init to MPI_Finalize, or else
 * while the process has QPs, from the first connection on. */
#ifndef AV_MONITOR_MONITOR_H
#define AV_MONITOR_MONITOR_H

/* Publishes this process's sheet, unless it has one or the monitor is off. Takes the process lock.
 * A failure costs only the figures. It also starts the thread of control/control.h. */
void av_monitor_start(void);

/* These may be called under any lock. They are for the program's QPs, not the library's own. */
void av_monitor_add_qp(void);
void av_monitor_remove_qp(void);
/* A QP has got a peer. Quick if that changes nothing. */
void av_monitor_note_connection(void);

void av_monitor_begin_mpi(void);
void av_monitor_end_mpi(void);

/* Around a move: CRIU can't dump the sheet's segment, so it is private memory meanwhile. */
void av_monitor_withdraw(void);
void av_monitor_return(void);
/* Tells readers how far this process's time namespace is from theirs. */
void av_monitor_note_clock(void);

#endif

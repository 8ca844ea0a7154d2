/* --report: keeps this process's file up to date, so that a kill loses little. One caller at a
 * time. Without the option, nothing happens. */
#ifndef AV_MONITOR_REPORTER_H
#define AV_MONITOR_REPORTER_H

/* Writes the first edition of the file. */
void av_reporter_open(void);
/* From here on, a thread writes further ones. */
void av_reporter_start(void);
/* Ends that thread, if there is one, and writes the file once more. */
void av_reporter_stop(void);
/* In the child of a fork. */
void av_reporter_forget(void);

#endif

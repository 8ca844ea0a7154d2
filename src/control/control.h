/* Lets a job's keeper pause and resume a program that knows nothing of it; see docs/keeper.md.
 */
#ifndef AV_CONTROL_CONTROL_H
#define AV_CONTROL_CONTROL_H

/* Starts the process's one thread for that, if ANYVERBS_CONTROL is set. Takes the process lock. */
void av_control_start(void);

#endif

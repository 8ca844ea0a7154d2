/* The one lock on the checker's records. It nests, and is never held across a call to the device or
 * the loader, since both call free with locks of their own held. */
#ifndef AV_CHECK_LOCK_H
#define AV_CHECK_LOCK_H

#include <stdbool.h>

/* Using such a variable never allocates. */
#define AV_PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

void av_records_lock(void);
void av_records_unlock(void);
bool av_records_are_mine(void);

/* Fails while another thread forks: its handlers may be waiting for a lock that our caller has. */
bool av_records_lock_unless_forking(void);

void av_records_before_fork(void);
void av_records_after_fork(void);

#endif

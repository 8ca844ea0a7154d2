/* Whether another process can be in the middle of a copy. */
#ifndef AV_BACKEND_SHM_HALTED_H
#define AV_BACKEND_SHM_HALTED_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether our /proc shows it under that number. */
bool av_process_is_visible(pid_t process);
/* True if each of its threads is stopped, asleep or dead. False if /proc doesn't say. */
bool av_process_is_halted(pid_t process);

#endif

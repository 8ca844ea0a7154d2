/* Whether another process can be in the middle of a system call. */
#ifndef AV_BACKEND_SHM_HALTED_H
#define AV_BACKEND_SHM_HALTED_H

#include <stdbool.h>
#include <sys/types.h>

/* True if each of its threads is stopped or dead. False if /proc doesn't say. */
bool av_process_is_halted(pid_t process);

#endif

/* What the kernel says about this host. */
#ifndef AV_PROBE_MACHINE_H
#define AV_PROBE_MACHINE_H

#include "probe/messages.h"

struct machine {
    uint32_t threads; /* the hardware's */
    uint32_t cores;
    char boot_id[BOOT_ID_SIZE]; /* empty if it is unknown */
};

/* Counts what the process's cpuset has, and undoes the launcher's binding to a part of it. */
struct machine machine_take_over(void);

#endif

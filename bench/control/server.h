/* `anyverbs bench --serve`: the far end of each case, for one client at a time. */
#ifndef BENCH_CONTROL_SERVER_H
#define BENCH_CONTROL_SERVER_H

#include "control/team.h"

/* Returns when a signal asks for it. A NULL `address` stands for all, and port 0 for any. */
void serve(const char *address, uint16_t port, work_function *work);

#endif

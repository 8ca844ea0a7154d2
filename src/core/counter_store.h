/* The device's counters, added up over all of a user's processes on a host, living and ended.
 *
 * As an adapter's, they stay in the kernel until it restarts: in one System V segment for each
 * user, so that no file is left. Each port has a place there, and one lane at a time has a port. */
#ifndef AV_CORE_COUNTER_STORE_H
#define AV_CORE_COUNTER_STORE_H

#include "core/backend.h"
#include "core/counters.h"

/* Where there can be no segment, the place is one that only this process adds up. NULL if there is
 * no memory even for that. Needs the process lock. */
struct av_counters *av_counters_claim(const struct av_location *location);
/* Until the next claim, the places are private memory, which CRIU can dump. */
void av_counters_withdraw(void);

struct av_counters av_counters_sum(const struct av_address *host);

#endif

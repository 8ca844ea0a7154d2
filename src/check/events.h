/* Events that the program has taken and not acknowledged. All need the lock. */
#ifndef AV_CHECK_EVENTS_H
#define AV_CHECK_EVENTS_H

#include "check/records.h"

/* Before a destroy call. Lets go of the lock while it gives other threads time to acknowledge. */
void av_events_await(struct av_object *object, const char *call);
void av_events_report_unacked(struct av_object *object, const char *consequence);
void av_events_forget(struct av_object *object);

#endif

/* rdma_cm in the log: refused commands, and events. */
#ifndef AV_CM_EXPLAIN_H
#define AV_CM_EXPLAIN_H

#include "cm/id.h"
#include "core/because.h"

struct av_cm_name_text {
    char text[INET6_ADDRSTRLEN + sizeof " port 65535"];
};
struct av_cm_name_text av_cm_name_format(const struct av_cm_name *name);

/* Returns -EINVAL, with the id's state and what the call needs as the reason. */
int av_cm_refuse_in_state(const struct av_cm_id *id, const char *needed);
/* The same for a connection. */
int av_cm_refuse_in_progress(const struct av_cm_connection *connection, const char *needed);

/* Under the name of the librdmacm call that sends this command. */
void av_cm_log_refusal(uint32_t command, int error);
void av_cm_log_event(const struct av_cm_id *id, enum av_cm_event_kind kind, int status);

#endif

/* The command's connection to its agent, which passes requests on to other nodes. */
#ifndef AV_SCHED_CLIENT_SESSION_H
#define AV_SCHED_CLIENT_SESSION_H

#include "sched/agent/protocol.h"

#include <stdnoreturn.h>

struct session {
    int fd;
    uint64_t last_number;
    /* If the agent ends, requests are unreachable until there is another. Otherwise that is fatal.
     */
    bool outlasts_agent;
    int file; /* goes with the next request, unless it is -1 */
};

struct reply {
    uint64_t number;
    enum verdict verdict;
    struct field_reader fields;
    uint8_t *bytes;
};

/* Dies unless this user has an agent here. */
struct session session_open(void);

/* The node "" is this one, and the fields may be NULL. Returns the request's number. */
uint64_t session_send(struct session *session, const char *node, enum operation operation,
                      const struct field_writer *fields);
/* The next reply to any request. False at the deadline. */
bool session_receive(struct session *session, av_time deadline, struct reply *reply);
/* Sends, and waits for the reply. */
struct reply session_ask(struct session *session, const char *node, enum operation operation,
                         const struct field_writer *fields);

/* A reply that no agent has sent. */
struct reply make_failure(enum verdict verdict, const char *why);
bool is_unreachable(const struct reply *reply);
/* The cause, for any verdict but VERDICT_DONE. */
const char *reply_why(const struct reply *reply);
/* Dies unless the verdict is VERDICT_DONE, and all fields so far were sound. */
void require_done(const struct reply *reply);
void reply_free(struct reply *reply);

#endif

/* What the parts of the connection manager share. */
#ifndef AV_CM_CONNECTION_H
#define AV_CM_CONNECTION_H

#include "cm/manager.h"

/* Another agent, for as long as we have a connection or a tie to it. */
struct av_cm_peer {
    struct av_cm_manager *manager;
    struct av_cm_place place;
    struct av_table_entry in_manager;
    struct av_list connections;
    uint32_t users; /* the connections that are not remnants */
    uint32_t ties;
    uint32_t unanswered_probes;
    struct av_timer probe, burial;
    bool outlives_ties;  /* one of us has moved, so only probes tell of its end */
    bool knows_of_leave; /* it has answered our last notice of absence */
    av_time away_until;  /* it isn't probed before that */
};

struct av_cm_peer *av_cm_peer_find(struct av_cm_manager *manager, const struct av_cm_place *place);
/* With seconds, the probe is a notice that we'll be away for up to that long. */
void av_cm_peer_probe(struct av_cm_peer *peer, uint32_t seconds_away);
/* Takes a probe, or the answer to one. */
void av_cm_peer_hear(struct av_cm_peer *peer, const struct av_mad *mad, av_time now);
/* It has answered a probe, and so has not ended, whatever became of its tie. */
void av_cm_peer_reprieve(struct av_cm_peer *peer, av_time now);
/* Returns 0 or -ENOMEM. */
int av_cm_peer_join(struct av_cm_connection *connection, const struct av_cm_place *place,
                    av_time now);
/* The connection is about to become a remnant. */
void av_cm_peer_lose_user(struct av_cm_peer *peer);
void av_cm_peer_leave(struct av_cm_connection *connection);

struct av_cm_connection *av_cm_connection_create(struct av_cm_manager *manager);
void av_cm_connection_destroy(struct av_cm_connection *connection);
void av_cm_send_to(struct av_cm_manager *manager, const struct av_cm_place *to,
                   const struct av_mad *mad);
/* Adds the ids and the transaction. Only an MRA is not kept for sending again. */
void av_cm_send(struct av_cm_connection *connection, const struct av_mad *mad);
void av_cm_send_again(struct av_cm_connection *connection);
/* The peer has the message, and its program needs time. */
void av_cm_extend_wait(struct av_cm_connection *connection, unsigned service_timeout, av_time now);
/* To a state in which no answer is awaited. */
void av_cm_settle(struct av_cm_connection *connection, enum av_cm_state state);
void av_cm_enter_timewait(struct av_cm_connection *connection, av_time now);
void av_cm_tell(struct av_cm_connection *connection, enum av_cm_news news,
                const struct av_mad *mad);

/* Acts as if the peer's kernel had cleaned up after it. */
void av_cm_bury(struct av_cm_connection *connection, av_time now);

#endif

/* An rdma_cm id. Calls return 0 or the kernel's negative errno. */
#ifndef AV_CM_ID_H
#define AV_CM_ID_H

#include "cm/binding.h"
#include "cm/channel.h"
#include "cm/lookup.h"

enum av_cm_id_state {
    AV_CM_ID_IDLE,
    AV_CM_ID_BOUND,
    AV_CM_ID_LISTENING,
    AV_CM_ID_RESOLVING,
    AV_CM_ID_ADDR_RESOLVED,
    AV_CM_ID_ROUTE_RESOLVED,
    AV_CM_ID_CONNECTED, /* or on the way there */
    AV_CM_ID_DISCONNECTED,
    AV_CM_ID_KERNELS, /* on a real device, where its twin has the state */
};

enum {
    /* A connection's news that can be unread at once: an answer, a disconnection, and the end of
     * its time-wait. */
    AV_CM_SPARE_EVENTS = 3
};

/* See kernel.h. */
struct av_cm_twin {
    bool exists;
    struct av_table_entry by_handle; /* the kernel's */
    /* While resolving: unless one of our listeners answers, the kernel is to go on with these. */
    bool is_second_choice;
    uint16_t source_port;
    uint32_t timeout_ms;
};

struct av_cm_id {
    struct av_cm_channel *channel; /* NULL while its request is still in the queue */
    struct av_table_entry by_handle;
    struct av_list in_channel, events, groups;
    uint64_t uid; /* the program's name for it */
    bool awaits_accept;
    uint32_t events_reported;

    enum av_cm_id_state state;
    uint16_t space;
    uint8_t qp_type; /* 0: a listener takes any */
    bool has_device, has_path, is_peer_local;
    bool has_family_option, has_ack_timeout, reuses_address;
    uint8_t ack_timeout;
    uint32_t qkey, psn;
    struct av_cm_name source, destination;
    struct av_cm_path path; /* until there is a connection */
    struct av_cm_binding binding;

    struct av_cm_door *door;
    struct av_cm_file sign; /* in its place, on QP1; or a request's, until it is established */
    uint32_t backlog, waiting_requests;

    struct av_cm_inquiry inquiry;
    struct av_timer resolution; /* or, on QP1, the next request */
    uint8_t misses;
    struct av_cm_connection *connection;
    struct av_cm_twin twin;
    struct av_cm_event spare_events[AV_CM_SPARE_EVENTS]; /* for when memory is short */
};

struct av_cm_group {
    struct av_cm_id *id;
    struct av_table_entry by_handle;
    struct av_list in_id;
    uint32_t events_reported;
    /* Of an id that is the kernel's. */
    bool has_twin;
    struct av_table_entry by_twins_handle;
};

static inline uint32_t av_cm_id_handle(const struct av_cm_id *id)
{
    return (uint32_t)id->by_handle.key;
}

static inline const struct av_cm_path *av_cm_id_path(const struct av_cm_id *id)
{
    return id->connection ? &id->connection->terms.path : &id->path;
}

/* id.c */
/* Adds the entry under a small number that is free. */
void av_cm_give_handle(struct av_table *table, struct av_table_entry *entry, uint32_t *next);
struct av_cm_id *av_cm_id_create(uint16_t space, uint8_t qp_type);
void av_cm_id_destroy(struct av_cm_id *id);
int av_cm_id_find(const struct av_cm_channel *channel, uint32_t handle, struct av_cm_id **found);
/* Its events go along. */
void av_cm_id_move(struct av_cm_id *id, struct av_cm_channel *channel);
int av_cm_id_set_option(struct av_cm_id *id, uint32_t level, uint32_t name, const void *value,
                        uint32_t length);
uint32_t av_cm_id_qkey(const struct av_cm_id *id);
bool av_cm_id_is_datagram(const struct av_cm_id *id);

/* addressing.c. The addresses are socket addresses; a source of AF_UNSPEC is none. */
int av_cm_id_bind(struct av_cm_id *id, const void *address);
int av_cm_id_listen(struct av_cm_id *id, uint32_t backlog);
int av_cm_id_resolve(struct av_cm_id *id, const void *source, const void *destination,
                     uint32_t timeout_ms);
int av_cm_id_resolve_route(struct av_cm_id *id);

/* connecting.c */
int av_cm_id_connect(struct av_cm_id *id, const struct rdma_ucm_connect *command);
int av_cm_id_accept(struct av_cm_id *id, const struct rdma_ucm_accept *command);
int av_cm_id_reject(struct av_cm_id *id, const struct rdma_ucm_reject *command);
/* Sends the request once the lookup says where to. */
void av_cm_id_dial(struct av_cm_id *id);

/* news.c: the manager's hooks. */
enum av_cm_welcome av_cm_id_welcome(struct av_cm_connection *connection, const struct av_mad *mad);
void av_cm_id_hear(struct av_cm_connection *connection, enum av_cm_news news,
                   const struct av_mad *mad);
/* Ends a request that no agent has answered. -ECONNREFUSED says that nobody listens. */
void av_cm_id_fail(struct av_cm_id *id, int error);

/* describing.c */
struct ib_uverbs_ah_attr av_cm_describe_way(const struct av_cm_path *path);
void av_cm_describe_addresses(const struct av_cm_id *id, struct rdma_ucm_query_addr_resp *response);
void av_cm_describe_gids(const struct av_cm_id *id, struct rdma_ucm_query_addr_resp *response);
void av_cm_describe_route(const struct av_cm_id *id, struct rdma_ucm_query_route_resp *response);
void av_cm_describe_path(const struct av_cm_id *id, struct ib_path_rec_data *data);
/* False if the record is not for a connection's primary path. */
bool av_cm_read_path(struct av_cm_path *path, const struct ib_path_rec_data *data);
int av_cm_describe_qp(const struct av_cm_id *id, uint32_t state, struct ib_uverbs_qp_attr *attr);

/* groups.c */
struct av_cm_group *av_cm_group_create(struct av_cm_id *id);
int av_cm_join(struct av_cm_id *id, const void *address, uint64_t uid, uint32_t *handle);
void av_cm_leave(struct av_cm_group *group);

#endif

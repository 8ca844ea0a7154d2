#include "rig.h"

#include "core/address_handle.h"
#include "core/deputy.h"
#include "core/route.h"
#include "core/slot.h"
#include "core/system.h"

#include <fcntl.h>
#include <poll.h>

enum {
    OWN_SLOT = AV_SHARED_SLOTS + 1,
    PORT_BASE = 21000,
    FIRST_PSN = 0xfffff0, /* close to the wrap */
    OF_RELIABLE = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT |
                  IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
};

struct rig rig;

static struct ibv_qp_attr attributes_for(enum role role)
{
    struct ibv_qp_attr attr = {
        .qp_access_flags = AV_REMOTE_RIGHTS,
        .port_num = 1,
        .qkey = RIG_QKEY,
        .path_mtu = (enum ibv_mtu)RIG_MTU,
        .dest_qp_num = rig_peer_number(role),
        .ah_attr = {.is_global = 1, .port_num = 1},
        .max_rd_atomic = 4,
        .max_dest_rd_atomic = 4,
        .min_rnr_timer = 5,
        .timeout = 14,
        .retry_cnt = 3,
        .rnr_retry = 2,
        .rq_psn = FIRST_PSN,
        .sq_psn = FIRST_PSN,
    };
    memcpy(&attr.ah_attr.grh.dgid, &rig.peer.address, sizeof attr.ah_attr.grh.dgid);
    return attr;
}

static void move(enum role role, enum ibv_qp_state state, unsigned mask)
{
    struct ibv_qp_attr attr = attributes_for(role);
    attr.qp_state = state;
    if (role == ROLE_UC)
        mask &= ~(unsigned)OF_RELIABLE;
    if (role == ROLE_UD)
        mask = state == IBV_QPS_INIT ? IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY
                                     : mask & IBV_QP_SQ_PSN;
    EXPECT(av_qp_modify(rig.qps[role], &attr, IBV_QP_STATE | mask) == 0);
}

/* What a handle does to it, which would take a lane. */
static void connect_xrc_target(void)
{
    const struct ibv_qp_attr attr = attributes_for(ROLE_XRC_SRQ);
    struct av_xrc_target *record = rig.xrc_target;
    record->number = rig.endpoint.first_qp_number - 1;
    record->life++;
    record->expected_psn = attr.rq_psn;
    record->access = attr.qp_access_flags;
    record->min_rnr_timer = attr.min_rnr_timer;
    record->max_rd_atomic = attr.max_dest_rd_atomic;
    record->path_mtu = attr.path_mtu;
    record->peer_qp_number = attr.dest_qp_num;
    av_xrc_target_set_peer(record, &rig.peer);
    record->state = IBV_QPS_RTR;
}

static void connect_role(enum role role)
{
    if (role == ROLE_XRC_SRQ) {
        connect_xrc_target();
        return;
    }
    move(role, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(role, IBV_QPS_RTR,
         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER);
    move(role, IBV_QPS_RTS,
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
             IBV_QP_MAX_QP_RD_ATOMIC);
}

static void flush_role(enum role role)
{
    if (role == ROLE_XRC_SRQ)
        return;
    move(role, IBV_QPS_ERR, 0);
    program_expect_flushed(role);
}

void rig_reconnect(enum role role)
{
    flush_role(role);
    if (role != ROLE_XRC_SRQ)
        move(role, IBV_QPS_RESET, 0);
    connect_role(role);
}

static void create_qp(enum role role)
{
    static const enum ibv_qp_type types[ROLES] = {IBV_QPT_RC, IBV_QPT_RC,       IBV_QPT_UC,
                                                  IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV};
    struct av_srq *srq = NULL;
    struct ibv_srq_attr sizes = {.max_wr = RIG_QUEUE_DEPTH, .max_sge = RIG_MOST_PARTS};
    if (role == ROLE_RC_WITH_SRQ || role == ROLE_XRC_SRQ)
        EXPECT(av_srq_create(rig.pd, &sizes, NULL, &srq) == 0);
    const struct ibv_qp_init_attr init = {
        .send_cq = &rig.cq->verbs,
        .recv_cq = &rig.cq->verbs,
        .srq = role == ROLE_RC_WITH_SRQ ? &srq->verbs : NULL,
        .cap = {RIG_QUEUE_DEPTH, RIG_QUEUE_DEPTH, RIG_MOST_PARTS, RIG_MOST_PARTS, 256},
        .qp_type = types[role],
    };
    EXPECT(av_qp_allocate(rig.pd, &init, &rig.qps[role]) == 0);
    av_qp_enter(rig.qps[role], &rig.endpoint);
    if (role == ROLE_XRC_SRQ) {
        rig.qps[role]->srq = srq;
        srq->anchor = rig.qps[role];
        srq->xrcd = rig.xrcd;
    }
}

static void create_objects(void)
{
    struct av_pd *foreign_pd;
    const struct ibv_ah_attr way = attributes_for(ROLE_UD).ah_attr;
    EXPECT(av_pd_create(&rig.context, &rig.pd) == 0);
    EXPECT(av_pd_create(&rig.context, &foreign_pd) == 0);
    EXPECT(av_cq_create(&rig.context, &(struct av_cq_options){.entries = RIG_MOST_REQUESTS},
                        &rig.cq) == 0);
    EXPECT(av_ah_create(rig.pd, &way, &rig.ah) == 0);
    EXPECT(av_xrcd_open(&rig.context, -1, O_CREAT, &rig.xrcd) == 0);
    EXPECT(av_xrc_table_add(&rig.xrcd->table, 1, &rig.xrc_target) == 0);
    memory_open(rig.pd, foreign_pd);
    for (enum role role = 0; role < ROLES; role++)
        create_qp(role);
    memory_bind_window(rig.qps[ROLE_RC]);
}

void rig_open(const struct av_backend *backend, struct rig_plan plan)
{
    /* Whose call stands depends on who has the lower port. */
    const uint32_t peer_slot = input_either() ? OWN_SLOT - 1 : OWN_SLOT + 1;
    rig.node = (struct av_node){
        .host = {.interface = "lo", .interface_index = 1, .mtu = 1500, .is_loopback = true},
        .backends = {{backend}, 1},
        .key = plan.key,
    };
    if (plan.settings)
        rig.node.settings = *plan.settings;
    rig.node.settings.patience_ms = 5000;
    rig.node.settings.port_base = PORT_BASE;
    rig.node.settings.fragment_bytes = input_either() ? 5000 : 0;
    rig.node.host.address = av_address_from_ipv4(htonl(INADDR_LOOPBACK));
    rig.self = (struct av_location){rig.node.host.address, PORT_BASE + OWN_SLOT};
    rig.peer.address = av_address_from_ipv4(htonl(INADDR_LOOPBACK + !plan.is_one_host));
    rig.first_peer_number = av_slot_first_qp(peer_slot);
    EXPECT(av_route_to_port(&rig.node, rig.first_peer_number, &rig.peer.port));

    struct av_reason why;
    EXPECT(av_context_open(&rig.context, &rig.node) == 0);
    EXPECT(av_endpoint_open(&rig.endpoint, &rig.node, OWN_SLOT, &why) == 0);
    rig.transport = rig.endpoint.transports[0];
    rig.endpoint.now = AV_SECOND;
    create_objects();
    for (enum role role = 0; role < ROLES; role++)
        connect_role(role);
    program_start();
}

void rig_close(void)
{
    for (enum role role = 0; role < ROLES; role++)
        flush_role(role);
    av_deputies_dismiss(rig.qps[ROLE_XRC_SRQ]);
    rig.qps[ROLE_XRC_SRQ]->srq->anchor = NULL;
    program_end();
    memory_check();
    for (enum role role = 0; role < ROLES; role++) {
        av_qp_leave(rig.qps[role]);
        av_qp_free(rig.qps[role]);
    }
    av_context_close(&rig.context);
    av_endpoint_close(&rig.endpoint);
    EXPECT(av_timers_next(&rig.endpoint.timers) == AV_NEVER);
}

void rig_progress(av_time elapsed)
{
    struct av_transport *transport = rig.transport;
    struct pollfd looks[] = {{transport->fd, POLLIN, 0},
                             {transport->second_fd ? *transport->second_fd : -1, POLLIN, 0}};
    if (transport->fd >= 0 && poll(looks, COUNT_OF(looks), 0) > 0)
        transport->events = (looks[0].revents ? AV_FD_READY : 0U) |
                            (looks[1].revents ? AV_SECOND_FD_READY : 0U) |
                            ((looks[0].revents | looks[1].revents) & POLLERR ? AV_FD_ERROR : 0U);
    av_endpoint_progress(&rig.endpoint, rig.endpoint.now + elapsed);
    program_take_completions();
}

struct av_path *rig_path(void)
{
    return av_transport_find(rig.transport, &rig.peer);
}

union av_socket_name rig_name_of(const struct av_location *location)
{
    return av_host_socket_name(&rig.node.host, &location->address, location->port);
}

int rig_peer_socket(int type, bool is_at_port)
{
    const union av_socket_name name =
        rig_name_of(&(struct av_location){rig.peer.address, is_at_port ? rig.peer.port : 0});
    const int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    EXPECT(fd >= 0 && av_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) == 0);
    /* Nothing is left in TIME_WAIT, so the ports never run out. */
    EXPECT(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                      sizeof(struct linger)) == 0);
    EXPECT(bind(fd, &name.any, sizeof name) == 0);
    return fd;
}

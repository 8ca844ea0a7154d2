#include "core/system.h"
#include "sched/mesh/parts.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VERSION = 1,
    NOBODY_LISTENS = 8, /* the status of a rejection */
    ENDLESS = 7,
};

static struct hello make_hello(const struct mesh *mesh, uint64_t session)
{
    struct hello hello = {.version = htons(VERSION),
                          .port = htons(mesh->options.port),
                          .ip = node_address_ip(&mesh->address),
                          .incarnation = htobe64(mesh->incarnation),
                          .session = htobe64(session)};
    memcpy(hello.user, mesh->user, sizeof hello.user);
    return hello;
}

static bool is_welcome(const struct mesh *mesh, const struct hello *hello)
{
    return ntohs(hello->version) == VERSION && hello->port &&
           memcmp(hello->user, mesh->user, USER_BYTES) == 0;
}

static void name_sender(const struct hello *hello, char node[MESH_NODE_SIZE])
{
    const struct in6_addr ip = hello->ip;
    const union node_address address = node_address_make(&ip, ntohs(hello->port));
    node_address_format(&address, node);
}

static void take_hello(struct link *link, const struct hello *hello)
{
    link->their_hello = *hello;
    link->theirs = (struct session){be64toh(hello->incarnation), be64toh(hello->session)};
}

void link_fail(struct link *link, const char *format, ...)
{
    if (*link->failure || link->state == LINK_ENDED)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(link->failure, sizeof link->failure, format, arguments);
    va_end(arguments);
    make_printable(link->failure);
    link->peer->mesh->is_due = true;
}

static struct link *add_link(struct peer *peer, enum link_state state)
{
    struct link *const link = allocate(1, sizeof *link);
    *link = (struct link){.next = peer->links,
                          .peer = peer,
                          .state = state,
                          .is_dialed = state == LINK_DIALING,
                          .asked = av_clock()};
    return peer->links = link;
}

static int patience_ms(const struct link *link)
{
    return (int)(link->peer->mesh->options.patience / AV_MILLISECOND);
}

union node_address mesh_address_of(const struct mesh *mesh, const char *node)
{
    union node_address address = {.v6 = {0}};
    node_address_parse(node, &address);
    if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr))
        address.v6.sin6_scope_id = mesh->interface;
    return address;
}

struct link *link_dial(struct peer *peer)
{
    struct link *const link = add_link(peer, LINK_DIALING);
    union node_address address = mesh_address_of(peer->mesh, peer->node);
    if (rdma_create_id(peer->mesh->events, &link->id, link, RDMA_PS_TCP) ||
        rdma_resolve_addr(link->id, NULL, &address.any, patience_ms(link)))
        link_fail(link, "can't reach it: %s", strerror(errno));
    return link;
}

static void shake_hands(struct link *link,
                        int (*call)(struct rdma_cm_id *, struct rdma_conn_param *))
{
    link->own_hello = make_hello(link->peer->mesh, link->peer->number);
    seal_begin(link);
    struct rdma_conn_param terms = {.private_data = &link->own_hello,
                                    .private_data_len = sizeof link->own_hello,
                                    .retry_count = ENDLESS,
                                    .rnr_retry_count = ENDLESS};
    if (link_make_queues(link) && call(link->id, &terms))
        link_fail(link, "can't connect: %s", strerror(errno));
}

static bool was_called_by_name(const struct mesh *mesh, struct rdma_cm_id *id)
{
    const struct in6_addr called = node_address_ip((union node_address *)rdma_get_local_addr(id));
    const struct in6_addr own = node_address_ip(&mesh->address);
    return IN6_ARE_ADDR_EQUAL(&called, &own);
}

static bool is_unproved(const struct link *link)
{
    return link->seal && !link->is_dialed && !link->heard;
}

static struct in6_addr caller_of(struct rdma_cm_id *id)
{
    return node_address_ip((union node_address *)rdma_get_peer_addr(id));
}

struct strangers {
    struct in6_addr caller;
    size_t all, of_caller;
};

static void count_strangers(const struct link *link, struct strangers *count)
{
    for (; link; link = link->next) {
        if (!is_unproved(link))
            continue;
        const struct in6_addr caller = caller_of(link->id);
        count->all++;
        count->of_caller += memcmp(&caller, &count->caller, sizeof caller) == 0;
    }
}

static bool has_room_for_stranger(const struct mesh *mesh, struct rdma_cm_id *id)
{
    struct strangers count = {.caller = caller_of(id)};
    for (const struct peer *peer = mesh->peers; peer; peer = peer->next)
        count_strangers(peer->links, &count);
    count_strangers(mesh->ended, &count);
    return count.all < MOST_UNPROVED_LINKS && count.of_caller < MOST_UNPROVED_LINKS_OF_HOST;
}

/* A rejection carries our own hello, from which the caller can tell what is wrong. */
static void answer(struct mesh *mesh, struct rdma_cm_id *id, const struct hello *hello)
{
    char node[MESH_NODE_SIZE];
    name_sender(hello, node);
    if (!is_welcome(mesh, hello) || !was_called_by_name(mesh, id) || !strcmp(node, mesh->self) ||
        !has_room_for_stranger(mesh, id)) {
        const struct hello own = make_hello(mesh, 0);
        rdma_reject(id, &own, sizeof own);
        rdma_destroy_id(id);
        return;
    }
    struct link *const link = add_link(peer_find_or_add(mesh, node), LINK_ACCEPTING);
    link->id = id;
    take_hello(link, hello);
    id->context = link;
    shake_hands(link, rdma_accept);
}

static void take_refusal(struct link *link, int status, const struct hello *hello)
{
    const struct mesh *const mesh = link->peer->mesh;
    if (status == NOBODY_LISTENS) {
        link_fail(link, "no agent with this key listens there");
    } else if (hello->version && ntohs(hello->version) != VERSION) {
        link_fail(link, "its agent speaks version %u of the protocol, and this one %u",
                  ntohs(hello->version), VERSION);
    } else if (hello->version && !is_welcome(mesh, hello)) {
        link_fail(link, "its agent works for the user '%.*s', and this one for '%.*s'", USER_BYTES,
                  hello->user, USER_BYTES, mesh->user);
    } else {
        char node[MESH_NODE_SIZE];
        name_sender(hello, node);
        const bool is_elsewhere =
            hello->version && link->state == LINK_DIALING && strcmp(node, link->peer->node) != 0;
        /* Where we seal, nothing vouches for a rejection. */
        if (is_elsewhere && link->seal)
            link_fail(link, "its agent says that it is at %s; give that address", node);
        else if (is_elsewhere)
            memcpy(link->true_node, node, sizeof node);
        link_fail(link, "it refuses the connection");
    }
}

static void take_reply(struct link *link, const struct hello *hello)
{
    if (link->state == LINK_DIALING) {
        take_hello(link, hello);
        if (!is_welcome(link->peer->mesh, hello))
            take_refusal(link, 0, hello);
    }
    if (link->state == LINK_OPEN || *link->failure)
        return;
    if (!link->seal)
        peer_open_link(link);
    else if (link->is_dialed)
        seal_call(link);
}

static void take_event(struct link *link, const struct rdma_cm_event *event,
                       const struct hello *hello)
{
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (rdma_resolve_route(link->id, patience_ms(link)))
            link_fail(link, "can't reach it: %s", strerror(errno));
        break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        shake_hands(link, rdma_connect);
        break;
    case RDMA_CM_EVENT_ESTABLISHED:
        take_reply(link, hello);
        break;
    case RDMA_CM_EVENT_REJECTED:
        take_refusal(link, event->status, hello);
        break;
    case RDMA_CM_EVENT_DISCONNECTED:
        link_receive(link);
        link_fail(link, "its agent has ended, or has given up the connection");
        break;
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
        break;
    default:
        link_fail(link, "can't reach it: %s",
                  event->status < 0 ? strerror(-event->status) : rdma_event_str(event->event));
    }
}

void take_connection_events(struct mesh *mesh)
{
    struct rdma_cm_event *lent = NULL;
    while (rdma_get_cm_event(mesh->events, &lent) == 0) {
        const struct rdma_cm_event event = *lent;
        struct hello hello = {0};
        if (event.param.conn.private_data && event.param.conn.private_data_len >= sizeof hello)
            memcpy(&hello, event.param.conn.private_data, sizeof hello);
        rdma_ack_cm_event(lent);
        struct link *const link = event.id->context;
        if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
            answer(mesh, event.id, &hello);
        else if (link && link->state != LINK_ENDED)
            take_event(link, &event, &hello);
    }
}

void link_end(struct link *link)
{
    struct peer *const peer = link->peer;
    struct link **place = &peer->links;
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    if (peer->sender == link)
        peer->sender = NULL;
    if (link->id && link->id->qp)
        rdma_disconnect(link->id);
    link->state = LINK_ENDED;
    link->peer = NULL;
    link->used = av_clock();
    link->next = peer->mesh->ended;
    peer->mesh->ended = link;
}

void link_free(struct link *link)
{
    if (link->id && link->id->qp)
        rdma_destroy_qp(link->id);
    if (link->id)
        rdma_destroy_id(link->id);
    if (link->cq)
        ibv_destroy_cq(link->cq);
    if (link->region)
        ibv_dereg_mr(link->region);
    seal_end(link);
    free(link->frames);
    free(link->arriving.bytes);
    free(link);
}

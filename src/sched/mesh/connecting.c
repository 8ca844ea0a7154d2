#include "core/system.h"
#include "sched/mesh/parts.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    VERSION = 1,
    NOBODY_LISTENS = 8, /* the status of a rejection */
    ENDLESS = 7,
};

/* The private data of a request, a reply and a rejection. Only the version stays where it is. */
struct __attribute__((packed)) hello {
    __be16 version;
    __be16 port;
    struct in6_addr ip;
    __be64 incarnation;
    __be64 session;
    char user[USER_BYTES];
};
_Static_assert(sizeof(struct hello) == 56, "it fits a request");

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

static struct session session_of(const struct hello *hello)
{
    return (struct session){be64toh(hello->incarnation), be64toh(hello->session)};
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

struct link *link_dial(struct peer *peer)
{
    struct link *const link = add_link(peer, LINK_DIALING);
    union node_address address = {.v6 = {0}};
    node_address_parse(peer->node, &address);
    if (address.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr))
        address.v6.sin6_scope_id = peer->mesh->interface;
    if (rdma_create_id(peer->mesh->events, &link->id, link, RDMA_PS_TCP) ||
        rdma_resolve_addr(link->id, NULL, &address.any, patience_ms(link)))
        link_fail(link, "can't reach it: %s", strerror(errno));
    return link;
}

static void shake_hands(struct link *link,
                        int (*call)(struct rdma_cm_id *, struct rdma_conn_param *))
{
    const struct hello hello = make_hello(link->peer->mesh, link->peer->number);
    struct rdma_conn_param terms = {.private_data = &hello,
                                    .private_data_len = sizeof hello,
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

/* A rejection carries our own hello, from which the caller can tell what is wrong. */
static void answer(struct mesh *mesh, struct rdma_cm_id *id, const struct hello *hello)
{
    char node[MESH_NODE_SIZE];
    name_sender(hello, node);
    if (!is_welcome(mesh, hello) || !was_called_by_name(mesh, id) || !strcmp(node, mesh->self)) {
        const struct hello own = make_hello(mesh, 0);
        rdma_reject(id, &own, sizeof own);
        rdma_destroy_id(id);
        return;
    }
    struct link *const link = add_link(peer_find_or_add(mesh, node), LINK_ACCEPTING);
    link->id = id;
    link->theirs = session_of(hello);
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
        if (hello->version && link->state == LINK_DIALING && strcmp(node, link->peer->node) != 0)
            memcpy(link->true_node, node, sizeof node);
        link_fail(link, "it refuses the connection");
    }
}

static void take_reply(struct link *link, const struct hello *hello)
{
    if (link->state == LINK_DIALING) {
        link->theirs = session_of(hello);
        if (!is_welcome(link->peer->mesh, hello))
            take_refusal(link, 0, hello);
    }
    if (link->state != LINK_OPEN && !*link->failure)
        peer_open_link(link);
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
    free(link->frames);
    free(link->arriving.bytes);
    free(link);
}

static bool watch(const struct mesh *mesh, int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
           epoll_ctl(mesh->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
               0;
}

static bool open_channels(struct mesh *mesh)
{
    mesh->poller = epoll_create1(EPOLL_CLOEXEC);
    mesh->events = rdma_create_event_channel();
    if (mesh->poller < 0 || !mesh->events)
        return false;
    /* With a key there is no device but ours. */
    mesh->devices = rdma_get_devices(NULL);
    if (!mesh->devices || !mesh->devices[0])
        return false;
    mesh->domain = ibv_alloc_pd(mesh->devices[0]);
    mesh->completions = ibv_create_comp_channel(mesh->devices[0]);
    return mesh->domain && mesh->completions && watch(mesh, mesh->events->fd) &&
           watch(mesh, mesh->completions->fd);
}

bool listener_open(struct mesh *mesh, char *why, size_t why_size)
{
    if (!open_channels(mesh)) {
        snprintf(why, why_size, "can't open the device: %s", strerror(errno));
        return false;
    }
    union node_address everywhere = node_address_make(&in6addr_any, mesh->options.port);
    int is_only = 0;
    if (rdma_create_id(mesh->events, &mesh->listener, NULL, RDMA_PS_TCP) ||
        rdma_set_option(mesh->listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &is_only,
                        sizeof is_only) ||
        rdma_bind_addr(mesh->listener, &everywhere.any) || rdma_listen(mesh->listener, 0)) {
        snprintf(why, why_size, "can't listen at rdma_cm port %u: %s", mesh->options.port,
                 errno == EADDRINUSE ? "another agent or program has it" : strerror(errno));
        return false;
    }
    return true;
}

void listener_close(struct mesh *mesh)
{
    if (mesh->listener)
        rdma_destroy_id(mesh->listener);
    if (mesh->completions)
        ibv_destroy_comp_channel(mesh->completions);
    if (mesh->domain)
        ibv_dealloc_pd(mesh->domain);
    if (mesh->devices)
        rdma_free_devices(mesh->devices);
    if (mesh->events)
        rdma_destroy_event_channel(mesh->events);
    if (mesh->poller >= 0)
        close(mesh->poller);
}

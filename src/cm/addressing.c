/* Binding, listening, and resolving addresses and routes. */
#include "cm/explain.h"
#include "cm/id.h"
#include "cm/kernel.h"
#include "cm/mailbox.h"
#include "cm/qp1.h"
#include "core/numbers.h"
#include "core/system.h"

/* The kernel often knows the neighbour already, so programs get away with next to no time. */
#define SHORTEST_RESOLUTION (500 * AV_MILLISECOND)

enum {
    LONGEST_BACKLOG = 1024
};

static bool is_ipv6_only_by_default(void)
{
    int value = 0;
    int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        (void)getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &value, &(socklen_t){sizeof value});
    av_close(&fd);
    return value != 0;
}

static int read_name(const struct av_cm_id *id, const void *address, struct av_cm_name *name)
{
    const int error = av_cm_name_read(name, address, id->space);
    if (!error && name->family == AF_INET6 && av_address_is_link_local(&name->address) &&
        name->scope == 0)
        return AV_BECAUSE(EINVAL, "%s is link-local, and has no scope",
                          av_address_format(&name->address).text);
    return error;
}

/* Every address of the host does, but for loopback: libfabric offers peers any that does. */
static bool leads_to_device(const struct av_address *address)
{
    const struct av_address *own = &av_cm_agent()->node->host.address;
    return !av_cm_is_wildcard(address) && (!av_cm_is_loopback(address) || av_cm_is_loopback(own));
}

static int take_name(struct av_cm_id *id, const struct av_cm_name *name, bool is_source)
{
    if (!id->has_family_option)
        id->binding.is_one_family = name->family == AF_INET6 && is_ipv6_only_by_default();
    id->binding.is_source = is_source && name->port == 0;
    const int error = av_cm_bind(&id->binding, name);
    if (error == -EADDRINUSE)
        return AV_BECAUSE(EADDRINUSE, "another id on this host has %s",
                          av_cm_name_format(name).text);
    if (error)
        return error;
    id->state = AV_CM_ID_BOUND;
    id->source = id->binding.name;
    id->has_device = leads_to_device(&name->address);
    return 0;
}

static int bind_to(struct av_cm_id *id, const struct av_cm_name *name, bool is_source)
{
    const int error = av_cm_is_wildcard(&name->address) ? 0 : av_cm_check_local(name);
    if (error == -EADDRNOTAVAIL)
        return AV_BECAUSE(EADDRNOTAVAIL, "%s is no address of this host",
                          av_address_format(&name->address).text);
    return error ? error : take_name(id, name, is_source);
}

static bool is_our_address(const struct av_address *address)
{
    return av_address_equal(address, &av_cm_agent()->node->host.address);
}

/* A real device's address is the kernel's, unless our device has it too. */
int av_cm_id_bind(struct av_cm_id *id, const void *address)
{
    struct av_cm_name name;
    const int error = read_name(id, address, &name);
    if (error)
        return error;
    if (id->state != AV_CM_ID_IDLE)
        return av_cm_refuse_in_state(id, "one that is not yet bound");
    if (!is_our_address(&name.address) && av_cm_is_real_address(&name))
        return av_cm_twin_bind(id, &name);
    return bind_to(id, &name, false);
}

int av_cm_id_listen(struct av_cm_id *id, uint32_t backlog)
{
    id->backlog = backlog == 0 || backlog > LONGEST_BACKLOG ? LONGEST_BACKLOG : backlog;
    int error = 0;
    if (id->state == AV_CM_ID_IDLE)
        error = av_cm_id_bind(id, &(struct sockaddr_in){.sin_family = AF_INET});
    else if (id->state != AV_CM_ID_BOUND)
        error = av_cm_refuse_in_state(id, "one that is no more than bound");
    if (!error)
        error = av_cm_binding_monopolise(&id->binding);
    if (!error)
        error = av_cm_mailbox_open();
    if (!error)
        error = av_cm_uses_qp1() ? av_cm_qp1_announce(&id->sign, &id->source)
                                 : av_cm_door_open(&id->source, &id->door);
    if (error)
        return error;
    id->binding.is_listening = true;
    id->state = AV_CM_ID_LISTENING;
    av_cm_twin_listen(id);
    return 0;
}

static void finish_resolving(struct av_cm_id *id, int status)
{
    av_timer_cancel(&av_cm_agent()->timers, &id->resolution);
    id->state = status ? AV_CM_ID_BOUND : AV_CM_ID_ADDR_RESOLVED;
    id->has_device |= !status;
    if (status)
        av_cm_inquiry_end(&id->inquiry);
    (void)av_cm_post(id, status ? AV_CM_EVENT_ADDR_ERROR : AV_CM_EVENT_ADDR_RESOLVED, status);
}

/* None of our listeners is there, but a program on a real device may be. */
static void try_real_device(struct av_cm_id *id)
{
    struct av_cm_name from = id->source;
    from.port = id->twin.source_port;
    av_timer_cancel(&av_cm_agent()->timers, &id->resolution);
    av_cm_inquiry_end(&id->inquiry);
    const int error = av_cm_twin_resolve(id, &from, &id->destination, id->twin.timeout_ms);
    if (error)
        finish_resolving(id, error);
}

/* With no listener to ask, the GID is taken to be the address. Connecting asks again. */
static void take_answer(struct av_cm_inquiry *inquiry)
{
    struct av_cm_id *id = AV_CONTAINER(inquiry, struct av_cm_id, inquiry);
    const struct av_cm_answer answer = av_cm_inquiry_answer(inquiry);
    if (answer.status == -EINPROGRESS || id->state != AV_CM_ID_RESOLVING)
        return;
    if (answer.status != 0 && id->twin.is_second_choice) {
        try_real_device(id);
        return;
    }
    if (answer.status == 0) {
        id->path.remote_gid = answer.place.gid;
        id->path.remote_lid = answer.place.lid;
    }
    finish_resolving(id, answer.status == -ECONNREFUSED ? 0 : answer.status);
}

static void run_out_of_time(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_cm_id *id = AV_CONTAINER(timer, struct av_cm_id, resolution);
    if (id->twin.is_second_choice)
        try_real_device(id);
    else
        finish_resolving(id, av_cm_inquiry_found_host(&id->inquiry) ? 0 : -ETIMEDOUT);
}

static int ask_host(struct av_cm_id *id, uint32_t timeout_ms)
{
    int error = av_cm_mailbox_open();
    if (!error)
        error = av_cm_inquire(&id->inquiry, &id->destination, id->is_peer_local);
    if (error)
        return error;
    id->state = AV_CM_ID_RESOLVING;
    id->inquiry.answered = take_answer;
    av_timer_init(&id->resolution, run_out_of_time);
    av_timer_move(&av_cm_agent()->timers, &id->resolution,
                  av_clock() + AV_MAX(timeout_ms * AV_MILLISECOND, SHORTEST_RESOLUTION));
    take_answer(&id->inquiry);
    return 0;
}

/* Decides whether the destination is on this host, and which address it is reached from. */
static int find_way(struct av_cm_id *id, const struct av_cm_name *to, struct av_address *from)
{
    const struct av_address *own = &av_cm_agent()->node->host.address;
    int error = av_cm_check_local(to);
    id->is_peer_local = error == 0;
    *from = to->address;
    if (error == -EADDRNOTAVAIL && av_cm_is_multicast(&to->address)) {
        const bool is_alike = av_address_family(own) == av_address_family(&to->address);
        *from = is_alike ? *own : av_cm_wildcard(to->family);
        error = 0;
    } else if (error == -EADDRNOTAVAIL && !av_cm_uses_network()) {
        av_warn("%s is another host, and --backend %s reaches only this one",
                av_address_format(&to->address).text, av_cm_agent()->node->settings.backend);
        error = -ENETUNREACH;
    } else if (error == -EADDRNOTAVAIL) {
        error = av_cm_route(to, from);
    }
    if (to->family == AF_IB)
        *from = *own;
    return error;
}

/* As with sockets, the wildcard stands for this host. */
static struct av_address this_host(const struct av_cm_name *source)
{
    if (!av_cm_is_wildcard(&source->address))
        return source->address;
    if (source->family == AF_IB)
        return av_cm_agent()->node->host.address;
    return source->family == AF_INET ? av_address_from_ipv4(htonl(INADDR_LOOPBACK))
                                     : (struct av_address){{[15] = 1}};
}

static int read_source(const struct av_cm_id *id, const void *address, const struct av_cm_name *to,
                       struct av_cm_name *from)
{
    sa_family_t family;
    memcpy(&family, address, sizeof family);
    int error = 0;
    if (id->state != AV_CM_ID_IDLE)
        *from = id->source;
    else if (family != AF_UNSPEC)
        error = read_name(id, address, from);
    else
        *from = (struct av_cm_name){
            .family = to->family, .space = to->space, .address = av_cm_wildcard(to->family)};
    if (!error && id->state > AV_CM_ID_BOUND)
        return av_cm_refuse_in_state(id, "one that is no more than bound");
    if (!error && from->family != to->family)
        return AV_BECAUSE(EINVAL, "the source has address family %u, and the destination %u",
                          from->family, to->family);
    return error;
}

/* The address that the id would leave from, if a real device has that. librdmacm keeps the device
 * that a bind has given. */
static bool leaves_by_real_device(const struct av_cm_id *id, const struct av_cm_name *from,
                                  const struct av_cm_name *to, struct av_cm_name *source)
{
    *source = *from;
    if (!av_cm_agent()->has_real_devices || id->has_device)
        return false;
    if (!av_cm_is_wildcard(&from->address))
        return av_cm_is_real_address(source);
    if (to->family == AF_IB) /* a GID of an InfiniBand subnet, which no IP route leads to */
        return av_address_is_link_local(&to->address) &&
               !av_address_is_link_local(&av_cm_agent()->node->host.address);
    source->scope = to->scope;
    return av_cm_route(to, &source->address) == 0 && av_cm_is_real_address(source);
}

int av_cm_id_resolve(struct av_cm_id *id, const void *source, const void *destination,
                     uint32_t timeout_ms)
{
    struct av_cm_name from;
    struct av_cm_name to;
    struct av_address routed;
    int error = read_name(id, destination, &to);
    if (!error)
        error = read_source(id, source, &to, &from);
    if (!error && av_cm_is_wildcard(&to.address))
        to.address = this_host(&from);
    if (error)
        return error;
    struct av_cm_name real;
    const bool may_be_real = leaves_by_real_device(id, &from, &to, &real);
    if (may_be_real && !is_our_address(&real.address))
        return av_cm_twin_resolve(id, &real, &to, timeout_ms);
    id->twin.is_second_choice = may_be_real && to.port != 0 && !av_cm_is_multicast(&to.address);
    id->twin.source_port = from.port;
    id->twin.timeout_ms = timeout_ms;

    error = find_way(id, &to, &routed);
    if (!error && av_cm_is_loopback(&from.address) && !id->is_peer_local &&
        !av_cm_is_multicast(&to.address))
        error = AV_BECAUSE(EINVAL, "%s is another host, and the source is a loopback address",
                           av_address_format(&to.address).text);
    if (error)
        return error;
    const bool is_routed = av_cm_is_wildcard(&from.address);
    if (is_routed) {
        from.address = routed;
        from.scope = to.scope;
    }
    if (id->state == AV_CM_ID_IDLE)
        error = is_routed ? take_name(id, &from, true) : bind_to(id, &from, true);
    if (error)
        return error;
    from.port = id->source.port;
    id->source = from;
    id->destination = to;
    id->path.remote_gid = id->is_peer_local ? id->path.local_gid : to.address;
    id->path.remote_lid = id->is_peer_local ? id->path.local_lid : 0;
    if (id->twin.is_second_choice ||
        (!id->is_peer_local && !av_cm_is_multicast(&to.address) && !av_cm_uses_qp1()))
        return ask_host(id, timeout_ms);
    finish_resolving(id, 0);
    return 0;
}

int av_cm_id_resolve_route(struct av_cm_id *id)
{
    if (id->state != AV_CM_ID_ADDR_RESOLVED)
        return av_cm_refuse_in_state(id, "ADDR_RESOLVED just before");
    id->state = AV_CM_ID_ROUTE_RESOLVED;
    id->has_path = true;
    (void)av_cm_post(id, AV_CM_EVENT_ROUTE_RESOLVED, 0);
    return 0;
}

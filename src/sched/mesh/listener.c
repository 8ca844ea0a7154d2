/* The device, its channels, and the port at which the agent listens. */
#include "sched/mesh/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static bool watch(const struct mesh *mesh, int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 &&
           epoll_ctl(mesh->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
               0;
}

static struct ibv_context *find_device(struct mesh *mesh)
{
    union node_address own = mesh_address_of(mesh, mesh->self);
    if (own.any.sa_family == AF_INET6)
        own.v6.sin6_port = 0;
    else
        own.v4.sin_port = 0;
    if (rdma_create_id(mesh->events, &mesh->anchor, NULL, RDMA_PS_UDP) ||
        rdma_bind_addr(mesh->anchor, &own.any))
        return NULL;
    errno = ENODEV;
    return mesh->anchor->verbs;
}

static bool open_channels(struct mesh *mesh)
{
    mesh->poller = epoll_create1(EPOLL_CLOEXEC);
    mesh->events = rdma_create_event_channel();
    if (mesh->poller < 0 || !mesh->events)
        return false;
    struct ibv_context *const device = find_device(mesh);
    if (!device)
        return false;
    mesh->domain = ibv_alloc_pd(device);
    mesh->completions = ibv_create_comp_channel(device);
    return mesh->domain && mesh->completions && watch(mesh, mesh->events->fd) &&
           watch(mesh, mesh->completions->fd);
}

bool listener_open(struct mesh *mesh, char *why, size_t why_size)
{
    if (!open_channels(mesh)) {
        snprintf(why, why_size, "can't open an RDMA device at %s, which --interface chooses: %s",
                 mesh->self, strerror(errno));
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
    if (mesh->anchor)
        rdma_destroy_id(mesh->anchor);
    if (mesh->events)
        rdma_destroy_event_channel(mesh->events);
    if (mesh->poller >= 0)
        close(mesh->poller);
}

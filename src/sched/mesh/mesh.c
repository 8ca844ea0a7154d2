#include "core/system.h"
#include "sched/mesh/parts.h"
#include "tool/arrays.h"

#include <anyverbs/anyverbs.h>
#include <net/if.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PATIENCE (4 * AV_SECOND)
/* Destroying a QP may wait a second for its peer's last word, but not once that second is over. */
#define LINGERING (1500 * AV_MILLISECOND)
/* Long enough for a reply to take the link that the question took. */
#define SHORTEST_IDLENESS (100 * AV_MILLISECOND)

enum {
    DEFAULT_MOST_LINKS = 64
};

static bool describe_self(struct mesh *mesh, char *why, size_t why_size)
{
    struct anyverbs_device *device = NULL;
    if (anyverbs_describe_device(&device, why, why_size))
        return false;
    struct in6_addr ip;
    memcpy(&ip, device->gid, sizeof ip);
    mesh->address = node_address_make(&ip, mesh->options.port);
    node_address_format(&mesh->address, mesh->self);
    mesh->interface = if_nametoindex(device->interface_name);
    if (device->key_file)
        snprintf(mesh->fingerprint, sizeof mesh->fingerprint, "%s", device->key_fingerprint);
    anyverbs_free_device(device);

    /* A user's number often differs between workstations. */
    const struct passwd *const user = getpwuid(geteuid());
    if (user)
        memcpy(mesh->user, user->pw_name, strnlen(user->pw_name, sizeof mesh->user));
    else
        snprintf(mesh->user, sizeof mesh->user, "%u", geteuid());
    return true;
}

static bool take_key(struct mesh *mesh, char *why, size_t why_size)
{
    if (mesh->options.key_file)
        return seal_read_key(mesh, why, why_size);
    if (!*mesh->fingerprint)
        snprintf(why, why_size, "agents run commands, so they need --key-file");
    return *mesh->fingerprint;
}

struct mesh *mesh_open(const struct mesh_options *options, const struct mesh_handlers *handlers,
                       char *why, size_t why_size)
{
    struct mesh *const mesh = allocate(1, sizeof *mesh);
    mesh->options = (struct mesh_options){
        .port = options->port ? options->port : MESH_DEFAULT_PORT,
        .patience = options->patience ? options->patience : DEFAULT_PATIENCE,
        .most_links = options->most_links ? options->most_links : DEFAULT_MOST_LINKS,
        .key_file = options->key_file,
    };
    mesh->handlers = *handlers;
    mesh->incarnation = av_calendar_time();
    mesh->poller = -1;
    if (describe_self(mesh, why, why_size) && take_key(mesh, why, why_size) &&
        listener_open(mesh, why, why_size))
        return mesh;
    mesh_close(mesh);
    return NULL;
}

static void free_ended_links(struct mesh *mesh, av_time now)
{
    for (struct link **place = &mesh->ended; *place;) {
        struct link *const link = *place;
        if (link->used + LINGERING > now) {
            place = &link->next;
        } else {
            *place = link->next;
            link_free(link);
        }
    }
}

void mesh_close(struct mesh *mesh)
{
    if (!mesh)
        return;
    while (mesh->peers) {
        struct peer *const peer = mesh->peers;
        mesh->peers = peer->next;
        peer_free(peer);
    }
    free_ended_links(mesh, AV_NEVER);
    listener_close(mesh);
    free(mesh);
}

const char *mesh_self(const struct mesh *mesh)
{
    return mesh->self;
}

const char *mesh_key_fingerprint(const struct mesh *mesh)
{
    return mesh->fingerprint;
}

uint64_t mesh_incarnation(const struct mesh *mesh)
{
    return mesh->incarnation;
}

int mesh_fd(const struct mesh *mesh)
{
    return mesh->poller;
}

/* The longest idle one, if there are too many. */
static struct link *link_to_close(const struct mesh *mesh)
{
    struct link *idlest = NULL;
    size_t count = 0;
    for (const struct peer *peer = mesh->peers; peer; peer = peer->next) {
        for (struct link *link = peer->links; link; link = link->next) {
            if (link->state != LINK_OPEN || link->wants_goodbye)
                continue;
            count++;
            if (!peer->first && (!idlest || link->used < idlest->used))
                idlest = link;
        }
    }
    return count > mesh->options.most_links ? idlest : NULL;
}

static av_time earlier(av_time one, av_time other)
{
    return one < other ? one : other;
}

av_time mesh_deadline(const struct mesh *mesh)
{
    if (mesh->is_due)
        return 0;
    const struct link *const idlest = link_to_close(mesh);
    av_time deadline = idlest ? idlest->used + SHORTEST_IDLENESS : AV_NEVER;
    for (const struct peer *peer = mesh->peers; peer; peer = peer->next)
        for (const struct link *link = peer->links; link; link = link->next)
            deadline = earlier(deadline, link_deadline(link));
    for (const struct link *link = mesh->ended; link; link = link->next)
        deadline = earlier(deadline, link->used + LINGERING);
    return deadline;
}

static void forget_idle_peers(struct mesh *mesh)
{
    for (struct peer **place = &mesh->peers; *place;) {
        struct peer *const peer = *place;
        if (peer->links || peer->first) {
            place = &peer->next;
        } else {
            *place = peer->next;
            peer_free(peer);
        }
    }
}

void mesh_work(struct mesh *mesh)
{
    const av_time now = av_clock();
    take_connection_events(mesh);
    take_completions(mesh);
    mesh->is_due = false;
    for (struct link *link; (link = link_to_close(mesh)) && link->used + SHORTEST_IDLENESS <= now;)
        link->wants_goodbye = true;
    for (struct peer *peer = mesh->peers; peer; peer = peer->next)
        peer_tend(peer, now);
    forget_idle_peers(mesh);
    free_ended_links(mesh, now);
}

int mesh_send(struct mesh *mesh, const char *node, uint16_t type, const void *bytes, size_t length)
{
    if (type < MESH_FIRST_TYPE || (!peer_find(mesh, node) && !mesh_is_node(node)))
        return -EINVAL;
    if (length > MESH_LONGEST_MESSAGE)
        return -EMSGSIZE;
    struct peer *const peer = peer_find_or_add(mesh, node);
    if (peer->backlog + length > MESH_LONGEST_BACKLOG)
        return -ENOBUFS;
    struct parcel *const parcel = allocate(1, sizeof *parcel + length);
    parcel->type = type;
    parcel->length = length;
    if (length)
        memcpy(parcel->bytes, bytes, length);
    peer_add_parcel(peer, parcel);
    if (peer->sender)
        link_send(peer->sender);
    mesh->is_due |= !peer->sender || peer->was_full;
    return 0;
}

size_t mesh_backlog(const struct mesh *mesh, const char *node)
{
    const struct peer *const peer = peer_find(mesh, node);
    return peer ? peer->backlog : 0;
}

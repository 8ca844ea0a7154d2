#include "core/endpoint.h"

#include "core/keys.h"
#include "core/peer.h"
#include "core/slot.h"
#include "core/system.h"
#include "core/visitors.h"
#include "inject/inject.h"

#include <stdlib.h>

enum {
    /* Visitors that have made way go only when the timers run, and this bounds them until then. */
    MAX_STRANGERS = 2 * AV_MOST_VISITORS,
    /* Bounds the time that one call spends sending. */
    BYTES_PER_TRANSMIT = 1 << 20,
};

static int open_transports(struct av_endpoint *endpoint, uint16_t port, struct av_reason *why)
{
    const struct av_node *node = endpoint->node;
    const struct av_backends *backends = av_node_backends_now(node);
    /* A backend takes an id that it knows for a stream that goes on, so each epoch has its own. */
    const struct av_transport_config config = {
        .endpoint = endpoint,
        .timers = &endpoint->timers,
        .host = av_node_host_now(node),
        .settings = &node->settings,
        .identity = {.id = av_random(), .epoch = endpoint->epoch + 1},
        .port = port,
    };
    for (uint8_t rank = 0; rank < backends->count; rank++) {
        struct av_transport *transport;
        const int error = backends->at[rank]->open(&config, &transport, why);
        if (error)
            return error;
        transport->backend = backends->at[rank];
        transport->rank = rank;
        endpoint->transports[endpoint->transport_count++] = transport;
    }
    endpoint->epoch++;
    endpoint->place = (struct av_location){config.host->address, port};
    return 0;
}

static void break_connections(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_endpoint *endpoint = AV_CONTAINER(timer, struct av_endpoint, break_timer);
    AV_LIST_EACH (node, &endpoint->peers)
        av_choice_sever(AV_CONTAINER(node, struct av_peer, in_endpoint), AV_BREAK_TRANSIENT);
}

void av_endpoint_break_soon(struct av_endpoint *endpoint)
{
    av_timer_arm(&endpoint->timers, &endpoint->break_timer, endpoint->now);
}

void av_endpoint_follow_faults(struct av_endpoint *endpoint)
{
    endpoint->is_unusual = true;
    AV_LIST_EACH (node, &endpoint->peers)
        av_choice_follow_faults(AV_CONTAINER(node, struct av_peer, in_endpoint));
}

int av_endpoint_open(struct av_endpoint *endpoint, const struct av_node *node, uint32_t slot,
                     struct av_reason *why)
{
    *endpoint = (struct av_endpoint){
        .node = node,
        .carries_packets = av_node_packets(node) != NULL,
        .is_captured = av_settings_capture(&node->settings),
        .most_visitors = AV_MOST_VISITORS,
        .group_fd = -1,
        .home = {node->host.address, (uint16_t)(node->settings.port_base + slot)},
        .counters = &endpoint->own_counters,
        .first_qp_number = av_slot_first_qp(slot),
        .qp_numbers = av_slot_qp_count(slot),
        /* So that a restarted process seldom has its forerunner's numbers. */
        .next_qp_index = (uint32_t)av_random(),
    };
    endpoint->is_unusual = endpoint->carries_packets || endpoint->is_captured || av_is_injecting();
    av_timer_init(&endpoint->break_timer, break_connections);
    av_list_init(&endpoint->peers);
    av_list_init(&endpoint->visitors);
    av_list_init(&endpoint->peers_with_output);
    for (unsigned i = 0; i < AV_PEER_BUCKETS; i++)
        av_list_init(&endpoint->buckets[i]);
    for (unsigned i = 0; i < AV_HOME_BUCKETS; i++)
        av_list_init(&endpoint->home_buckets[i]);

    int error = open_transports(endpoint, endpoint->home.port, why);
    if (!error) {
        endpoint->qps = calloc(endpoint->qp_numbers, sizeof(struct av_qp *));
        error = endpoint->qps ? 0 : av_fail(why, ENOMEM, "out of memory");
    }
    if (error)
        av_endpoint_close_transports(endpoint);
    return error;
}

int av_endpoint_reopen(struct av_endpoint *endpoint, uint16_t port, struct av_reason *why)
{
    const int error = open_transports(endpoint, port, why);
    if (error)
        av_endpoint_close_sockets(endpoint);
    return error;
}

void av_endpoint_close_transports(struct av_endpoint *endpoint)
{
    AV_LIST_EACH (node, &endpoint->peers)
        av_peer_destroy(AV_CONTAINER(node, struct av_peer, in_endpoint));
    av_endpoint_close_sockets(endpoint);
    endpoint->presence = AV_PRESENT;
}

void av_endpoint_close_sockets(struct av_endpoint *endpoint)
{
    av_close(&endpoint->group_fd);
    while (endpoint->transport_count > 0) {
        struct av_transport *transport = endpoint->transports[--endpoint->transport_count];
        transport->backend->close(transport);
    }
}

void av_endpoint_close(struct av_endpoint *endpoint)
{
    av_endpoint_close_transports(endpoint);
    free(endpoint->qps);
}

uint32_t av_endpoint_add_qp(struct av_endpoint *endpoint, struct av_qp *qp)
{
    uint32_t index;
    do
        index = endpoint->next_qp_index++ % endpoint->qp_numbers;
    while (endpoint->qps[index]);
    endpoint->qps[index] = qp;
    return endpoint->first_qp_number + index;
}

void av_endpoint_remove_qp(struct av_endpoint *endpoint, uint32_t number)
{
    endpoint->qps[number - endpoint->first_qp_number] = NULL;
}

struct av_directory av_endpoint_directory(const struct av_endpoint *endpoint)
{
    return (struct av_directory){
        .key_table = av_key_table_place(),
        .qps = (uintptr_t)endpoint->qps,
        .first_qp_number = endpoint->first_qp_number,
        .qp_numbers = endpoint->qp_numbers,
    };
}

static unsigned hash_of(const struct av_location *location)
{
    const uint8_t *address = location->address.bytes;
    return location->port + 37U * address[15] + 101U * address[14];
}

static struct av_list *bucket_of(struct av_endpoint *endpoint, const struct av_location *location)
{
    return &endpoint->buckets[hash_of(location) % AV_PEER_BUCKETS];
}

struct av_list *av_endpoint_home_bucket(struct av_endpoint *endpoint,
                                        const struct av_location *home)
{
    return &endpoint->home_buckets[hash_of(home) % AV_HOME_BUCKETS];
}

struct av_peer *av_endpoint_find_peer(struct av_endpoint *endpoint,
                                      const struct av_location *location)
{
    struct av_list *bucket = bucket_of(endpoint, location);
    AV_LIST_EACH (node, bucket) {
        struct av_peer *peer = AV_CONTAINER(node, struct av_peer, in_bucket);
        if (av_location_equal(&peer->path->location, location))
            return peer;
    }
    return NULL;
}

struct av_path *av_transport_find(const struct av_transport *transport,
                                  const struct av_location *location)
{
    const struct av_peer *peer = av_endpoint_find_peer(transport->config.endpoint, location);
    return peer ? peer->choice.paths[transport->rank] : NULL;
}

struct av_peer *av_endpoint_peer(struct av_endpoint *endpoint, const struct av_location *home)
{
    struct av_peer *peer = av_absence_find(endpoint, home);
    if (peer)
        return peer;
    if (av_endpoint_is_at_home(endpoint))
        return av_endpoint_peer_at(endpoint, home);
    peer = av_endpoint_find_peer(endpoint, home);
    const bool knows_us = peer && (peer->absence.their_token || !av_list_is_empty(&peer->qps) ||
                                   peer->mailbag.is_in_use);
    return knows_us ? peer : av_absence_introduce(endpoint, home);
}

struct av_peer *av_endpoint_peer_at(struct av_endpoint *endpoint,
                                    const struct av_location *location)
{
    struct av_peer *peer = av_endpoint_find_peer(endpoint, location);
    if (peer)
        return peer;
    peer = av_peer_create(endpoint, location);
    if (!peer)
        return NULL;
    av_list_append(&endpoint->peers, &peer->in_endpoint);
    av_list_append(bucket_of(endpoint, location), &peer->in_bucket);
    if (!endpoint->carries_packets)
        return peer;
    /* There is nobody to call, so the path opens now, and stays. No timer would try again. */
    av_choice_anticipate(peer);
    if (peer->backend->packets)
        return peer;
    av_peer_destroy(peer);
    return NULL;
}

struct av_path *av_transport_admit(struct av_transport *transport,
                                   const struct av_location *location)
{
    struct av_endpoint *endpoint = transport->config.endpoint;
    struct av_peer *peer = av_endpoint_find_peer(endpoint, location);
    if (!peer && endpoint->strangers < MAX_STRANGERS + endpoint->correspondents) {
        peer = av_endpoint_peer_at(endpoint, location);
        if (peer)
            av_visitor_arrive(peer);
    }
    return peer ? av_choice_admit(peer, transport) : NULL;
}

av_time av_transport_time(const struct av_transport *transport)
{
    return transport->config.endpoint->now;
}

void av_endpoint_transmit(struct av_endpoint *endpoint)
{
    /* A turn costs a system call, which is worth about this many bytes. */
    const size_t turn_cost = 8192;
    for (size_t spent = 0; spent < BYTES_PER_TRANSMIT && av_endpoint_has_output(endpoint);) {
        struct av_list *first = endpoint->peers_with_output.next;
        spent += turn_cost + av_peer_transmit(AV_CONTAINER(first, struct av_peer, in_output));
    }
}

static bool receive(struct av_endpoint *endpoint, av_time now)
{
    bool arrived = false;
    for (unsigned rank = 0; rank < endpoint->transport_count; rank++) {
        struct av_transport *transport = endpoint->transports[rank];
        const unsigned events = transport->events;
        transport->events = 0;
        if (av_endpoint_is_using(endpoint, transport) || events)
            arrived |= transport->backend->receive(transport, events, now);
    }
    return arrived;
}

bool av_endpoint_progress(struct av_endpoint *endpoint, av_time now)
{
    endpoint->now = now;
    endpoint->wants_answers = false;
    endpoint->outcomes.are_held = true;
    const bool arrived = receive(endpoint, now);
    if (av_timers_next(&endpoint->timers) <= now)
        av_timers_run(&endpoint->timers, now);
    av_endpoint_transmit(endpoint);
    endpoint->outcomes.are_held = false;
    if (endpoint->outcomes.count > 0)
        av_outcomes_publish(&endpoint->outcomes);
    return arrived;
}

bool av_endpoint_prepare_to_sleep(struct av_endpoint *endpoint, enum av_sleeper sleeper)
{
    bool may_sleep = true;
    for (unsigned rank = 0; rank < endpoint->transport_count; rank++) {
        struct av_transport *transport = endpoint->transports[rank];
        if (transport->backend->prepare_to_sleep)
            may_sleep &= transport->backend->prepare_to_sleep(transport, sleeper);
    }
    return may_sleep;
}

void av_endpoint_revoke(struct av_endpoint *endpoint, const void *owner)
{
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = AV_CONTAINER(node, struct av_peer, in_endpoint);
        peer->backend->revoke(peer->path, owner);
    }
}

bool av_endpoint_settle(struct av_endpoint *endpoint)
{
    bool settled = true;
    AV_LIST_EACH (node, &endpoint->peers)
        settled &= av_peer_settle(AV_CONTAINER(node, struct av_peer, in_endpoint));
    return settled;
}

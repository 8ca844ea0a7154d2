#include "report/traffic.h"

#include "report/links.h"
#include "tool/arrays.h"

#include <stdio.h>
#include <stdlib.h>

void add_count(uint64_t *sum, uint64_t more)
{
    if (__builtin_add_overflow(*sum, more, sum) || *sum > INT64_MAX)
        *sum = INT64_MAX;
}

void add_volume(struct av_volume *sum, struct av_volume more)
{
    add_count(&sum->messages, more.messages);
    add_count(&sum->bytes, more.bytes);
}

void add_totals(struct totals *sum, const struct totals *more)
{
    add_volume(&sum->sent, more->sent);
    add_volume(&sum->received, more->received);
    add_count(&sum->retries, more->retries);
    add_count(&sum->errors, more->errors);
    sum->lacks_retries |= more->lacks_retries;
}

struct port_text port_text(const struct av_port_name *port)
{
    struct port_text result = {""};
    if (has_gid(port))
        snprintf(result.text, sizeof result.text, "%s", av_address_format(&port->gid).text);
    else if (port->lid != 0)
        snprintf(result.text, sizeof result.text, "LID %u", port->lid);
    return result;
}

int compare_labels(const struct av_flow_label *a, const struct av_flow_label *b)
{
    int order = ORDER(a->qp_number, b->qp_number);
    if (order == 0)
        order = ORDER(a->peer_qp_number, b->peer_qp_number);
    if (order == 0)
        order = memcmp(&a->peer_port.gid, &b->peer_port.gid, sizeof a->peer_port.gid);
    if (order == 0 && !has_gid(&a->peer_port))
        order = ORDER(a->peer_port.lid, b->peer_port.lid);
    return order;
}

static int by_label(const void *left, const void *right)
{
    const struct link *a = *(struct link *const *)left;
    const struct link *b = *(struct link *const *)right;
    const int order = compare_labels(&a->flow->label, &b->flow->label);
    return order != 0 ? order : ORDER(a, b);
}

struct link **links_by_label(const struct rank *rank)
{
    struct link **links = allocate(rank->figures->flow_count, sizeof *links);
    for (size_t i = 0; i < rank->figures->flow_count; i++)
        links[i] = &rank->links[i];
    sort(links, rank->figures->flow_count, sizeof *links, by_label);
    return links;
}

static void count_link(struct link *link)
{
    const struct av_flow_counts *counts = &link->flow->counts;
    link->totals = (struct totals){counts->sent, counts->received, counts->retries, counts->errors,
                                   .lacks_retries = link->flow->label.is_native};
    if (link->reverse) {
        add_volume(&link->totals.sent, link->reverse->flow->counts.received_unseen);
        add_volume(&link->totals.received, link->reverse->flow->counts.sent_unseen);
    }
}

static void add_route(struct job *job, struct route route)
{
    if (route.volume.messages == 0 && route.volume.bytes == 0)
        return;
    job->routes = grow(job->routes, job->route_count, sizeof route);
    job->routes[job->route_count++] = route;
}

static struct av_volume unclaimed(const struct link *link)
{
    const struct av_volume all = link->flow->counts.received;
    if (all.messages < link->claimed.messages || all.bytes < link->claimed.bytes)
        return (struct av_volume){0};
    return (struct av_volume){all.messages - link->claimed.messages,
                              all.bytes - link->claimed.bytes};
}

static void add_routes(struct job *job, const struct link *link)
{
    const struct av_flow_figures *flow = link->flow;
    const struct port_text address =
        link->peer ? (struct port_text){""} : port_text(&flow->label.peer_port);
    add_route(job, (struct route){link->rank, link->peer, address, flow->counts.sent});
    /* A peer that is known has counted the rest as sent. */
    add_route(job, (struct route){link->peer, link->rank, address,
                                  link->peer ? flow->counts.received_unseen : unclaimed(link)});
}

static int compare_ends(const struct rank *a, const struct rank *b)
{
    return ORDER(a ? a->place : SIZE_MAX, b ? b->place : SIZE_MAX);
}

static int by_ends(const void *left, const void *right)
{
    const struct route *a = left;
    const struct route *b = right;
    int order = compare_ends(a->from, b->from);
    if (order == 0)
        order = compare_ends(a->to, b->to);
    return order != 0 ? order : strcmp(a->address.text, b->address.text);
}

static int by_weight(const void *left, const void *right)
{
    const struct route *a = left;
    const struct route *b = right;
    const int order = ORDER(b->volume.bytes, a->volume.bytes);
    return order != 0 ? order : by_ends(a, b);
}

static void merge_routes(struct job *job)
{
    struct route *routes = job->routes;
    sort(routes, job->route_count, sizeof *routes, by_ends);
    size_t kept = 0;
    for (size_t i = 0; i < job->route_count; i++) {
        if (kept > 0 && by_ends(&routes[kept - 1], &routes[i]) == 0)
            add_volume(&routes[kept - 1].volume, routes[i].volume);
        else
            routes[kept++] = routes[i];
    }
    job->route_count = kept;
    sort(routes, kept, sizeof *routes, by_weight);
}

static int is_label_of(const void *label, const void *link)
{
    return compare_labels(label, &(*(struct link *const *)link)->flow->label);
}

/* On a RoCE adapter, a datagram's receiver knows only the number of the sender's QP. Several hosts
 * may have that number, so such a flow gets no peer, but the senders claim their parts of it. */
static void claim_datagrams(const struct job *job)
{
    struct link ***sorted = allocate(job->rank_count, sizeof *sorted);
    for (size_t i = 0; i < job->rank_count; i++)
        sorted[i] = links_by_label(job->ranks[i]);
    for (size_t i = 0; i < job->rank_count; i++) {
        for (size_t j = 0; j < job->ranks[i]->figures->flow_count; j++) {
            const struct link *link = &job->ranks[i]->links[j];
            const struct av_flow_label *label = &link->flow->label;
            if (!link->peer || label->kind != AV_FLOW_OF_PEER)
                continue;
            const struct av_flow_label wanted = {.qp_number = label->peer_qp_number,
                                                 .peer_qp_number = label->qp_number};
            struct link **found =
                bsearch(&wanted, sorted[link->peer->place], link->peer->figures->flow_count,
                        sizeof *found, is_label_of);
            if (found)
                add_volume(&(*found)->claimed, link->flow->counts.sent);
        }
    }
    for (size_t i = 0; i < job->rank_count; i++)
        free(sorted[i]);
    free(sorted);
}

void count_traffic(struct job *job)
{
    claim_datagrams(job);
    for (size_t i = 0; i < job->rank_count; i++) {
        struct rank *rank = job->ranks[i];
        for (size_t j = 0; j < rank->figures->flow_count; j++) {
            count_link(&rank->links[j]);
            add_totals(&rank->totals, &rank->links[j].totals);
            add_routes(job, &rank->links[j]);
        }
        add_totals(&job->totals, &rank->totals);
    }
    merge_routes(job);
}

/* QP numbers come again from run to run, so the surest matches are made first. Each round sorts
 * the flows that are left, and those that belong together end up side by side. */
#include "report/links.h"

#include "report/spans.h"
#include "tool/arrays.h"

#include <stdlib.h>

enum naming {
    BY_GID,
    BY_LID,
};

enum {
    NEAREST_OWNERS = 8 /* how many are tried on each side, in the order of their starts */
};

/* Has no padding. */
struct end {
    uint32_t qp_number;
    uint32_t lid;
    struct av_address gid;
};

struct entry {
    struct end ends[2]; /* the lower first, so both flows of a pair have the same */
    const char *host;   /* empty unless the address means something only there */
    const char *job;    /* empty unless this round asks for the same */
    bool is_second;     /* its own end is the second */
    struct link *link;
};

struct entries {
    struct entry *items;
    size_t count;
};

static bool name_end(struct end *end, uint32_t qp_number, const struct av_port_name *port,
                     enum naming naming)
{
    *end = naming == BY_GID ? (struct end){.qp_number = qp_number, .gid = port->gid}
                            : (struct end){.qp_number = qp_number, .lid = port->lid};
    return qp_number != 0 && (naming == BY_GID ? has_gid(port) : port->lid != 0);
}

static bool is_same_port(const struct av_port_name *a, const struct av_port_name *b)
{
    if (has_gid(a) && has_gid(b))
        return av_address_equal(&a->gid, &b->gid);
    return a->lid != 0 && a->lid == b->lid;
}

static bool points_at(const struct link *from, const struct link *to)
{
    return from->flow->label.peer_qp_number == to->flow->label.qp_number &&
           is_same_port(&from->flow->label.peer_port, &to->flow->label.port);
}

static const struct av_identity_figures *identity_of(const struct link *link)
{
    return &link->rank->figures->identity;
}

static struct span span_of(const struct entry *entry)
{
    return lifetime_of(entry->link->rank->figures);
}

static const char *scope_of(const struct link *link)
{
    const struct av_address *gid = &link->flow->label.port.gid;
    const bool is_loopback = av_address_is_ipv4(gid)
                                 ? gid->bytes[AV_IPV4_OFFSET] == IN_LOOPBACKNET
                                 : av_address_equal(gid, &(struct av_address){{[15] = 1}});
    return is_loopback ? identity_of(link)->host : "";
}

static int compare_keys(const struct entry *a, const struct entry *b)
{
    int order = memcmp(a->ends, b->ends, sizeof a->ends);
    if (order == 0)
        order = strcmp(a->host, b->host);
    return order != 0 ? order : strcmp(a->job, b->job);
}

static int by_key_side_and_start(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = compare_keys(a, b);
    if (order == 0)
        order = ORDER(a->is_second, b->is_second);
    if (order == 0)
        order = ORDER(span_of(a).start, span_of(b).start);
    if (order == 0)
        order = ORDER(a->link->rank, b->link->rank);
    return order != 0 ? order : ORDER(a->link, b->link);
}

static void append(struct entries *entries, const struct entry *entry)
{
    entries->items = grow(entries->items, entries->count, sizeof *entry);
    entries->items[entries->count++] = *entry;
}

static bool have_other_names(const struct link *a, const struct link *b)
{
    const char *first = identity_of(a)->job;
    const char *second = identity_of(b)->job;
    return first[0] != '\0' && second[0] != '\0' && strcmp(first, second) != 0;
}

/* The clocks of two hosts may differ, so time speaks against a pair only with a second reason. */
static bool may_be_pair(const struct entry *a, const struct entry *b)
{
    if (!points_at(a->link, b->link) || !points_at(b->link, a->link))
        return false;
    return gap_between(span_of(a), span_of(b)) == 0 ||
           (strcmp(identity_of(a->link)->host, identity_of(b->link)->host) != 0 &&
            !have_other_names(a->link, b->link));
}

static void pair(struct link *a, struct link *b)
{
    a->peer = b->rank;
    a->reverse = b;
    b->peer = a->rank;
    b->reverse = a;
}

/* With as many on each side, they go in order, whatever the clocks say. */
static void pair_sides(const struct entry *a, const struct entry *middle, const struct entry *end)
{
    const struct entry *b = middle;
    while (a < middle && b < end) {
        const ptrdiff_t spare = (middle - a) - (end - b);
        const bool skips_a =
            a->link->peer || (spare > 0 && is_nearer(span_of(a + 1), span_of(a), span_of(b)));
        const bool skips_b =
            b->link->peer || (spare < 0 && is_nearer(span_of(b + 1), span_of(b), span_of(a)));
        if (!skips_a && !skips_b && may_be_pair(a, b))
            pair(a++->link, b++->link);
        else if (skips_a || (!skips_b && span_of(a).end < span_of(b).end))
            a++;
        else
            b++;
    }
}

static void offer_for_pairing(struct entries *entries, struct link *link, enum naming own_naming,
                              enum naming peer_naming, bool needs_same_job)
{
    const struct av_flow_label *label = &link->flow->label;
    struct end own;
    struct end peer;
    if (link->reverse || !name_end(&own, label->qp_number, &label->port, own_naming) ||
        !name_end(&peer, label->peer_qp_number, &label->peer_port, peer_naming))
        return;
    if (points_at(link, link)) {
        pair(link, link);
        return;
    }
    const bool is_second = memcmp(&own, &peer, sizeof own) > 0;
    append(entries, &(struct entry){.ends = {is_second ? peer : own, is_second ? own : peer},
                                    .host = scope_of(link),
                                    .job = needs_same_job ? identity_of(link)->job : "",
                                    .is_second = is_second,
                                    .link = link});
}

static void pair_flows(struct snapshot *snapshot, enum naming one, enum naming other,
                       bool needs_same_job)
{
    struct entries entries = {0};
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        const struct rank *rank = &snapshot->ranks[i];
        for (size_t j = 0; j < rank->figures->flow_count; j++) {
            offer_for_pairing(&entries, &rank->links[j], one, other, needs_same_job);
            if (one != other)
                offer_for_pairing(&entries, &rank->links[j], other, one, needs_same_job);
        }
    }
    struct entry *items = entries.items;
    sort(items, entries.count, sizeof *items, by_key_side_and_start);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        size_t middle = first;
        for (; end < entries.count && compare_keys(&items[first], &items[end]) == 0; end++)
            middle += !items[end].is_second;
        pair_sides(&items[first], &items[middle], &items[end]);
    }
    free(items);
}

/* A QP that is connected to somebody else only has the same number. */
static bool may_own(const struct link *owner, const struct link *link)
{
    const struct av_flow_label *label = &owner->flow->label;
    return points_at(link, owner) && !have_other_names(link, owner) &&
           gap_between(lifetime_of(link->rank->figures), lifetime_of(owner->rank->figures)) == 0 &&
           (label->kind == AV_FLOW_OF_PEER || label->peer_qp_number == 0 || points_at(owner, link));
}

static void find_owner(const struct entries *owners, struct link *link, enum naming naming)
{
    const struct av_flow_label *label = &link->flow->label;
    struct entry wanted = {.host = scope_of(link), .job = "", .link = link};
    if (link->peer || !name_end(&wanted.ends[0], label->peer_qp_number, &label->peer_port, naming))
        return;
    size_t low = 0;
    for (size_t high = owners->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (by_key_side_and_start(&owners->items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *best = NULL;
    for (size_t i = low > NEAREST_OWNERS ? low - NEAREST_OWNERS : 0;
         i < owners->count && i < low + NEAREST_OWNERS; i++) {
        const struct entry *owner = &owners->items[i];
        if (compare_keys(owner, &wanted) == 0 && may_own(owner->link, link) &&
            (!best || is_nearer(span_of(owner), span_of(best), span_of(&wanted))))
            best = owner;
    }
    if (best)
        link->peer = best->link->rank;
}

/* For a peer that doesn't point back: it has yet to connect, or keeps no flow for this sender. */
static void find_owners(struct snapshot *snapshot, enum naming naming)
{
    struct entries owners = {0};
    for (size_t i = 0; i < snapshot->rank_count; i++) {
        const struct rank *rank = &snapshot->ranks[i];
        for (size_t j = 0; j < rank->figures->flow_count; j++) {
            struct link *link = &rank->links[j];
            const struct av_flow_label *label = &link->flow->label;
            struct entry entry = {.host = scope_of(link), .job = "", .link = link};
            if (name_end(&entry.ends[0], label->qp_number, &label->port, naming))
                append(&owners, &entry);
        }
    }
    sort(owners.items, owners.count, sizeof *owners.items, by_key_side_and_start);
    for (size_t i = 0; i < snapshot->rank_count; i++)
        for (size_t j = 0; j < snapshot->ranks[i].figures->flow_count; j++)
            find_owner(&owners, &snapshot->ranks[i].links[j], naming);
    free(owners.items);
}

void find_peers(struct snapshot *snapshot)
{
    for (int round = 0; round < 2; round++) {
        pair_flows(snapshot, BY_GID, BY_GID, round == 0);
        pair_flows(snapshot, BY_GID, BY_LID, round == 0);
        pair_flows(snapshot, BY_LID, BY_LID, round == 0);
    }
    find_owners(snapshot, BY_GID);
    find_owners(snapshot, BY_LID);
}

#include "sched/policy/layers/roster.h"

#include "sched/policy/config/parts.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double usual_lifetime = 5;
/* For a start to reach another node, and for the way back, which a report's age leaves out. */
static const double promise_delay = 0.1;

static void make_room(struct roster *roster, size_t count)
{
    roster->nodes = allocate(count, sizeof *roster->nodes);
    roster->addresses = allocate(count, sizeof *roster->addresses);
    roster->testimonies = allocate(count, sizeof *roster->testimonies);
    roster->by_key = allocate(count, sizeof *roster->by_key);
    roster->count = 0;
    roster->viewed_at = NAN;
}

static size_t append(struct roster *roster, const char *address)
{
    const size_t place = roster->count++;
    roster->addresses[place] = format_text("%s", address);
    roster->nodes[place] = (struct anyverbs_node){
        .address = roster->addresses[place], .key = hash_text(address), .is_reachable = true};
    roster->testimonies[place].taken_at = -INFINITY;
    roster->by_key[place] = (uint32_t)place;
    return place;
}

void roster_open(struct roster *roster, const char *own_address)
{
    *roster = (struct roster){.lifetime = usual_lifetime};
    make_room(roster, 1);
    append(roster, own_address);
}

static void free_entries(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        free(roster->addresses[i]);
    free(roster->addresses);
    free(roster->nodes);
    free(roster->testimonies);
    free(roster->by_key);
}

void roster_close(struct roster *roster)
{
    free_entries(roster);
    free(roster->promises);
}

size_t roster_find_key(const struct roster *roster, uint64_t key)
{
    for (size_t low = 0, high = roster->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const uint64_t found = roster->nodes[roster->by_key[middle]].key;
        if (found == key)
            return roster->by_key[middle];
        if (found < key)
            low = middle + 1;
        else
            high = middle;
    }
    return roster->count;
}

size_t roster_find(const struct roster *roster, const char *address)
{
    return roster_find_key(roster, hash_text(address));
}

static int by_address(const void *a, const void *b)
{
    return strverscmp(((const struct engine_member *)a)->address,
                      ((const struct engine_member *)b)->address);
}

static int by_key(const void *a, const void *b, void *nodes)
{
    const struct anyverbs_node *all = nodes;
    return ORDER(all[*(const uint32_t *)a].key, all[*(const uint32_t *)b].key);
}

bool roster_set(struct roster *roster, const struct engine_member *members, size_t count)
{
    struct roster old = *roster;
    struct engine_member *sorted = allocate(count + 1, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = members[i];
    sorted[count].address = old.nodes[old.self].address;
    sort(sorted, count + 1, sizeof *sorted, by_address);

    make_room(roster, count + 1);
    bool has_changed = false;
    for (size_t i = 0; i <= count; i++) {
        if (i > 0 && strcmp(sorted[i].address, sorted[i - 1].address) == 0)
            continue;
        const size_t place = append(roster, sorted[i].address);
        struct anyverbs_node *node = &roster->nodes[place];
        const size_t before = roster_find_key(&old, node->key);
        if (before == old.self)
            roster->self = place;
        else
            node->is_reachable = sorted[i].is_reachable;
        if (before < old.count)
            roster->testimonies[place] = old.testimonies[before];
        has_changed |= before == old.count || old.nodes[before].is_reachable != node->is_reachable;
    }
    qsort_r(roster->by_key, roster->count, sizeof *roster->by_key, by_key, roster->nodes);
    free(sorted);
    free_entries(&old);
    return has_changed || roster->count != old.count;
}

/* A report may have the jobs that were sent just before it. It has as many as its load has risen
 * by. Counted twice, they would leave the end of a burst on this node. */
static void redeem_promises(struct roster *roster, size_t node, const struct testimony *news)
{
    const struct testimony *known = &roster->testimonies[node];
    double rise = news->report.load.own - known->report.load.own;
    for (size_t i = 0; i < roster->promise_count && rise >= 0.5; i++) {
        struct promise *promise = &roster->promises[i];
        if (promise->key == roster->nodes[node].key && promise->shown_from >= known->taken_at &&
            promise->shown_from - promise_delay <= news->taken_at) {
            promise->shown_from = -INFINITY;
            rise--;
        }
    }
}

bool roster_hear(struct roster *roster, size_t node, const struct testimony *testimony, double now)
{
    struct testimony *known = &roster->testimonies[node];
    const bool was_stale = now - known->taken_at > roster->lifetime;
    const bool is_newer = known->incarnation == testimony->incarnation && isfinite(known->taken_at)
                              ? (int32_t)(testimony->sequence - known->sequence) > 0
                              : testimony->taken_at > known->taken_at;
    if (node == roster->self || !is_newer)
        return false;
    if (!was_stale)
        redeem_promises(roster, node, testimony);
    *known = *testimony;
    roster->viewed_at = NAN;
    return was_stale;
}

void roster_promise(struct roster *roster, size_t node, double now)
{
    roster->promises = grow(roster->promises, roster->promise_count, sizeof *roster->promises);
    roster->promises[roster->promise_count++] =
        (struct promise){roster->nodes[node].key, node == roster->self ? now : now + promise_delay};
    roster->viewed_at = NAN;
}

bool roster_shares_machine(const struct roster *roster, uint32_t machine)
{
    for (size_t i = 0; machine != 0 && i < roster->count; i++)
        if (i != roster->self && roster->testimonies[i].machine == machine)
            return true;
    return false;
}

static void view_node(struct roster *roster, size_t index, double now)
{
    const struct testimony *testimony = &roster->testimonies[index];
    const struct anyverbs_load *load = &testimony->report.load;
    struct anyverbs_node *node = &roster->nodes[index];
    node->cpus = load->cpus > 0 ? load->cpus : 1;
    node->load = load->own + load->outside;
    node->quiet_jobs = load->quiet_jobs;
    node->pressure = load->pressure;
    node->available_bytes = testimony->report.available_bytes;
    node->age = now - testimony->taken_at;
    const bool is_recent = node->age <= roster->lifetime;
    /* Silence says nothing in a large cluster, where each node hears of only some others, or under
     * a policy with no gossip. */
    const bool is_silent = !is_recent && isfinite(node->age) &&
                           roster->count <= REPORTS_IN_A_MESSAGE &&
                           now - roster->testimonies[roster->self].taken_at <= roster->lifetime;
    node->is_open = node->is_reachable && !is_silent && !(is_recent && testimony->report.is_full);
    node->is_fresh = node->is_open && is_recent;
    node->takes_moves = node->is_fresh && testimony->can_move && testimony->is_free &&
                        (node->key != roster->shunned || now >= roster->shunned_until);
}

const struct anyverbs_node *roster_view(struct roster *roster, double now)
{
    if (roster->viewed_at == now)
        return roster->nodes;
    roster->viewed_at = now;
    for (size_t i = 0; i < roster->count; i++)
        view_node(roster, i, now);
    size_t kept = 0;
    for (size_t i = 0; i < roster->promise_count; i++) {
        const struct promise promise = roster->promises[i];
        const size_t index = roster_find_key(roster, promise.key);
        if (index == roster->count || roster->testimonies[index].taken_at > promise.shown_from ||
            now - promise.shown_from > roster->lifetime)
            continue;
        roster->nodes[index].load++;
        roster->nodes[index].quiet_jobs++;
        roster->promises[kept++] = promise;
    }
    roster->promise_count = kept;
    return roster->nodes;
}

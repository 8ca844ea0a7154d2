#include "monitor/tally.h"

#include "core/lock.h"
#include "core/numbers.h"
#include "monitor/edition.h"

#include <stdlib.h>

enum {
    /* The first flow is that of the others, and in a list or table it means none. */
    OTHERS = 0,
    /* Beyond these, a new flow takes the place of the oldest closed one. */
    CLOSED_FLOWS_KEPT = 1024,
    FIRST_PEER_SLOTS = 8,
    MOST_PEERS = 16384,
};

_Static_assert(sizeof(struct av_flow_label) % sizeof(av_edition_word) == 0,
               "it is copied by words");

/* No other lock is taken under this one. */
static struct av_lock lock;
static struct {
    uint32_t first_free;
    uint32_t oldest_closed, newest_closed;
    uint32_t closed_count;
} lists;

static void relabel(struct av_flow *flow, const struct av_flow_label *label)
{
    av_edition_write(&flow->edition, &flow->label, label, sizeof *label);
}

static void move_count(uint64_t *from, uint64_t *to)
{
    __atomic_fetch_add(to, __atomic_exchange_n(from, 0, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
}

static void move_volume(struct av_volume *from, struct av_volume *to)
{
    move_count(&from->messages, &to->messages);
    move_count(&from->bytes, &to->bytes);
}

static struct av_flow *flow_of_others(struct av_sheet *sheet)
{
    relabel(&sheet->flows[OTHERS], &(struct av_flow_label){.kind = AV_FLOW_OF_OTHERS});
    return &sheet->flows[OTHERS];
}

static uint32_t recycle_oldest(struct av_sheet *sheet)
{
    const uint32_t place = lists.oldest_closed;
    struct av_flow_counts *from = &sheet->flows[place].counts;
    struct av_flow_counts *to = &flow_of_others(sheet)->counts;
    lists.oldest_closed = sheet->flows[place].next;
    lists.closed_count--;
    move_volume(&from->sent, &to->sent);
    move_volume(&from->received, &to->received);
    move_volume(&from->sent_unseen, &to->sent_unseen);
    move_volume(&from->received_unseen, &to->received_unseen);
    move_count(&from->retries, &to->retries);
    move_count(&from->errors, &to->errors);
    return place;
}

static uint32_t find_room(struct av_sheet *sheet)
{
    const uint32_t place = lists.first_free;
    if (place != OTHERS) {
        lists.first_free = sheet->flows[place].next;
        return place;
    }
    if (sheet->flow_count == 0)
        sheet->flow_count = 1;
    if (sheet->flow_count < AV_MOST_FLOWS && lists.closed_count < CLOSED_FLOWS_KEPT)
        return sheet->flow_count++;
    return lists.closed_count > 0 ? recycle_oldest(sheet) : OTHERS;
}

static struct av_flow *take(struct av_sheet *sheet, const struct av_flow_label *label)
{
    av_lock(&lock);
    const uint32_t place = find_room(sheet);
    if (place == OTHERS)
        (void)flow_of_others(sheet);
    else
        relabel(&sheet->flows[place], label);
    av_unlock(&lock);
    return &sheet->flows[place];
}

static bool is_blank(const struct av_flow *flow)
{
    const struct av_flow_counts *counts = &flow->counts;
    return !counts->sent.messages && !counts->received.messages && !counts->retries &&
           !counts->errors;
}

/* One that was connected stays even if it is blank: a peer may have written to it unseen. */
static void give_back(struct av_sheet *sheet, uint32_t place)
{
    struct av_flow *flow = &sheet->flows[place];
    struct av_flow_label label = flow->label;
    const bool is_kept = label.peer_qp_number != 0 || !is_blank(flow);
    label.is_closed = true;
    label.kind = is_kept ? label.kind : 0;
    relabel(flow, &label);
    av_lock(&lock);
    if (is_kept) {
        if (lists.closed_count++ == 0)
            lists.oldest_closed = place;
        else
            sheet->flows[lists.newest_closed].next = place;
        lists.newest_closed = place;
    } else {
        flow->next = lists.first_free;
        lists.first_free = place;
    }
    av_unlock(&lock);
}

/* NULL unless the tally has a flow to itself, and not one from before a fork. */
static struct av_sheet *sheet_of(const struct av_tally *tally)
{
    struct av_sheet *sheet = av_own_sheet;
    const uintptr_t offset = (uintptr_t)tally->flow - (uintptr_t)sheet;
    return sheet && offset > offsetof(struct av_sheet, flows) && offset < sizeof *sheet ? sheet
                                                                                        : NULL;
}

void av_tally_open(struct av_tally *tally, const struct av_flow_label *label)
{
    struct av_sheet *sheet = av_own_sheet;
    struct av_flow_label own = *label;
    own.kind = AV_FLOW_OF_QP;
    *tally = (struct av_tally){.flow = sheet ? take(sheet, &own) : NULL};
}

void av_tally_close(struct av_tally *tally)
{
    struct av_sheet *sheet = sheet_of(tally);
    if (sheet) {
        for (uint32_t slot = 0; slot < tally->peer_slots; slot++)
            if (tally->peers[slot] != OTHERS)
                give_back(sheet, tally->peers[slot]);
        give_back(sheet, (uint32_t)(tally->flow - sheet->flows));
    }
    free(tally->peers);
    *tally = (struct av_tally){0};
}

static void set_state(struct av_flow *flow, enum ibv_qp_state state)
{
    struct av_flow_label label = flow->label;
    label.state = (uint8_t)state;
    relabel(flow, &label);
}

void av_tally_set_state(struct av_tally *tally, enum ibv_qp_state state)
{
    struct av_sheet *sheet = sheet_of(tally);
    if (!sheet || tally->flow->label.state == state)
        return;
    set_state(tally->flow, state);
    for (uint32_t slot = 0; slot < tally->peer_slots; slot++)
        if (tally->peers[slot] != OTHERS)
            set_state(&sheet->flows[tally->peers[slot]], state);
}

void av_tally_set_port(struct av_tally *tally, const struct av_port_name *port)
{
    if (!sheet_of(tally))
        return;
    struct av_flow_label label = tally->flow->label;
    label.port = *port;
    relabel(tally->flow, &label);
}

static bool leads_to(const struct av_flow_label *label, const struct av_port_name *port,
                     uint32_t qp_number)
{
    return label->peer_qp_number == qp_number && label->peer_port.lid == port->lid &&
           av_address_equal(&label->peer_port.gid, &port->gid);
}

void av_tally_connect(struct av_tally *tally, const struct av_port_name *peer_port,
                      uint32_t peer_qp_number)
{
    if (!sheet_of(tally) || leads_to(&tally->flow->label, peer_port, peer_qp_number))
        return;
    struct av_flow_label label = tally->flow->label;
    const bool had_peer = label.peer_qp_number != 0;
    label.peer_port = *peer_port;
    label.peer_qp_number = peer_qp_number;
    if (had_peer) {
        av_tally_close(tally);
        av_tally_open(tally, &label);
    } else {
        relabel(tally->flow, &label);
    }
}

/* The slot that has this peer, or else the one that it would get. */
static uint32_t *slot_for(const struct av_sheet *sheet, const struct av_tally *tally,
                          const struct av_port_name *port, uint32_t qp_number)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t host;
    memcpy(&host, &port->gid.bytes[sizeof port->gid - sizeof host], sizeof host);
    const uint64_t digest = (be64toh(host) * odd + ((uint64_t)qp_number << 16 | port->lid)) * odd;
    for (uint32_t at = (uint32_t)(digest >> 40);; at++) {
        uint32_t *slot = &tally->peers[at & (tally->peer_slots - 1)];
        if (*slot == OTHERS || leads_to(&sheet->flows[*slot].label, port, qp_number))
            return slot;
    }
}

static bool grow_peers(const struct av_sheet *sheet, struct av_tally *tally)
{
    struct av_tally larger = *tally;
    larger.peer_slots = 2 * tally->peer_slots;
    larger.peers = calloc(larger.peer_slots, sizeof *larger.peers);
    if (!larger.peers)
        return false;
    for (uint32_t slot = 0; slot < tally->peer_slots; slot++) {
        const struct av_flow_label *label = &sheet->flows[tally->peers[slot]].label;
        if (tally->peers[slot] != OTHERS)
            *slot_for(sheet, &larger, &label->peer_port, label->peer_qp_number) =
                tally->peers[slot];
    }
    free(tally->peers);
    tally->peers = larger.peers;
    tally->peer_slots = larger.peer_slots;
    return true;
}

struct av_flow *av_tally_flow_to(struct av_tally *tally, const struct av_port_name *peer_port,
                                 uint32_t peer_qp_number)
{
    struct av_sheet *sheet = sheet_of(tally);
    if (!sheet)
        return tally->flow;
    if (!tally->peers)
        tally->peers = calloc(FIRST_PEER_SLOTS, sizeof *tally->peers);
    if (!tally->peers)
        return tally->flow;
    tally->peer_slots = AV_MAX(tally->peer_slots, FIRST_PEER_SLOTS);
    const uint32_t known = *slot_for(sheet, tally, peer_port, peer_qp_number);
    if (known != OTHERS)
        return &sheet->flows[known];
    if (tally->peer_count == MOST_PEERS ||
        (2 * tally->peer_count >= tally->peer_slots && !grow_peers(sheet, tally)))
        return tally->flow;

    struct av_flow_label label = tally->flow->label;
    label.kind = AV_FLOW_OF_PEER;
    label.peer_port = *peer_port;
    label.peer_qp_number = peer_qp_number;
    const uint32_t place = (uint32_t)(take(sheet, &label) - sheet->flows);
    if (place == OTHERS)
        return tally->flow;
    *slot_for(sheet, tally, peer_port, peer_qp_number) = place;
    tally->peer_count++;
    return &sheet->flows[place];
}

struct av_lock *av_tallies_lock(void)
{
    return &lock;
}

void av_tallies_forget(void)
{
    av_lock_reset(&lock);
    memset(&lists, 0, sizeof lists);
}

/* A QP's flows in the sheet. One thread at a time uses a tally, under any lock. Zeroed, it counts
 * nothing, and so it stays where the process has no sheet. */
#ifndef AV_MONITOR_TALLY_H
#define AV_MONITOR_TALLY_H

#include "monitor/sheet.h"

#include <infiniband/verbs.h>

struct av_tally {
    struct av_flow *flow;
    /* A UD QP's peers: a hash table of their flows' places. */
    uint32_t *peers;
    uint32_t peer_count, peer_slots;
};

/* `label` gives the type, the state, the number, the port, and whether it is native. */
void av_tally_open(struct av_tally *tally, const struct av_flow_label *label);
void av_tally_close(struct av_tally *tally);
void av_tally_set_state(struct av_tally *tally, enum ibv_qp_state state);
void av_tally_set_port(struct av_tally *tally, const struct av_port_name *port);
/* What it had carried for another peer stays in a flow of its own. */
void av_tally_connect(struct av_tally *tally, const struct av_port_name *peer_port,
                      uint32_t peer_qp_number);
/* For a UD QP. Where there is no room, that is its own flow; so NULL only if it counts nothing. */
struct av_flow *av_tally_flow_to(struct av_tally *tally, const struct av_port_name *peer_port,
                                 uint32_t peer_qp_number);

/* In the child of a fork. */
void av_tallies_forget(void);
/* Held, it keeps the sheet's lists of flows as they are. */
struct av_lock *av_tallies_lock(void);

static inline void av_flow_add(uint64_t *count, uint64_t amount)
{
    __atomic_store_n(count, __atomic_load_n(count, __ATOMIC_RELAXED) + amount, __ATOMIC_RELAXED);
}

static inline void av_flow_add_message(struct av_volume *volume, uint64_t bytes)
{
    av_flow_add(&volume->messages, 1);
    av_flow_add(&volume->bytes, bytes);
}

static inline void av_tally_retries(const struct av_tally *tally, uint64_t count)
{
    if (tally->flow)
        av_flow_add(&tally->flow->counts.retries, count);
}

/* A flush is only the echo of an error, or of the program's own wish. */
static inline void av_tally_error(const struct av_tally *tally, enum ibv_wc_status status)
{
    if (tally->flow && status != IBV_WC_WR_FLUSH_ERR)
        av_flow_add(&tally->flow->counts.errors, 1);
}

#endif

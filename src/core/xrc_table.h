/* The targets of an XRC domain, in memory that all its processes share.
 *
 * Locks on the file say who has the domain and each target open, so the kernel keeps the counts
 * right when a process dies. */
#ifndef AV_CORE_XRC_TABLE_H
#define AV_CORE_XRC_TABLE_H

#include "core/backend.h"
#include "core/moving.h"
#include "core/process.h"

#include <infiniband/verbs.h>

/* An XRC_RECV QP. Deputies read it with no lock: `state` is stored last. */
struct av_xrc_target {
    _Atomic uint32_t number; /* 0: the place is free */
    _Atomic uint32_t life;   /* changes whenever it loses its peer */
    _Atomic uint32_t state;
    _Atomic uint32_t expected_psn;
    _Atomic uint32_t messages;
    _Atomic uint32_t access;
    _Atomic uint32_t min_rnr_timer;
    _Atomic uint32_t max_rd_atomic;
    _Atomic uint32_t path_mtu;
    _Atomic uint32_t traffic_class;
    _Atomic uint32_t peer_qp_number;
    _Atomic uint32_t peer_port;
    _Atomic uint64_t peer_address[2];
    struct ibv_qp_attr attr; /* for its handles, under the table's lock */
};

static inline struct av_location av_xrc_target_peer(const struct av_xrc_target *target)
{
    struct av_location peer = {.port = (uint16_t)target->peer_port};
    const uint64_t words[] = {target->peer_address[0], target->peer_address[1]};
    memcpy(&peer.address, words, sizeof words);
    return peer;
}

static inline void av_xrc_target_set_peer(struct av_xrc_target *target,
                                          const struct av_location *peer)
{
    uint64_t words[2];
    memcpy(words, &peer->address, sizeof words);
    target->peer_address[0] = words[0];
    target->peer_address[1] = words[1];
    target->peer_port = peer->port;
}

struct av_xrc_file;

struct av_xrc_table {
    struct av_xrc_file *file;
    int fd;
    int inode_fd; /* keeps the program's inode, whose number names the domain, from being used again
                   */
    char path[160]; /* empty for a domain of one process */
    struct av_list in_process;
    struct av_fork_hook fork_hook;
    struct av_move_hook move_hook;
};

/* All but the last need the process lock. `fd` and `flags` are those of ibv_open_xrcd. */
int av_xrc_table_open(struct av_xrc_table *table, const struct av_host *host, int fd, int flags);
void av_xrc_table_close(struct av_xrc_table *table);

/* Keeps other processes out. Fails for a table that came through a fork. */
int av_xrc_table_lock(const struct av_xrc_table *table);
void av_xrc_table_unlock(const struct av_xrc_table *table);

/* Under that lock. -EEXIST if the number is taken. */
int av_xrc_table_add(struct av_xrc_table *table, uint32_t number, struct av_xrc_target **added);
int av_xrc_table_hold(const struct av_xrc_table *table, const struct av_xrc_target *target);
bool av_xrc_table_is_held_elsewhere(const struct av_xrc_table *table,
                                    const struct av_xrc_target *target);
/* The target goes with its last holder. */
void av_xrc_table_release(const struct av_xrc_table *table, struct av_xrc_target *target);

struct av_xrc_target *av_xrc_table_find(const struct av_xrc_table *table, uint32_t number);

#endif

/* The process's share of what the kernel does for rdma_cm: one lock, and while a channel is open,
 * one thread. The lock comes before the core's. All but these first calls need it held. */
#ifndef AV_CM_AGENT_H
#define AV_CM_AGENT_H

#include "cm/manager.h"
#include "core/node.h"

#include <pthread.h>

/* A descriptor of ours. The child of a fork closes them all. */
struct av_cm_file {
    int fd; /* -1: none */
    /* Called by the thread, if the file is watched. */
    void (*serve)(struct av_cm_file *file);
    struct av_list in_agent;
};

#define AV_CM_NO_FILE ((struct av_cm_file){.fd = -1})

struct av_cm_agent {
    const struct av_node *node;
    pthread_t thread;
    bool has_thread;
    int epoll_fd;
    struct av_list files;
    struct av_timers timers;
    struct av_cm_file alarm;
    av_time alarm_time;

    struct av_cm_manager manager;
    struct av_cm_mailbox *mailbox; /* opened at first need */
    struct av_table channels, ids, groups, bindings, contacts;
    uint32_t next_id_handle, next_group_handle;
    uint32_t source_claims;
    struct av_list idle_contacts, searches;
    struct av_list callers, new_callers;
    uint32_t new_caller_count;

    bool has_real_devices;
    struct av_cm_file kernel; /* its rdma_cm, opened at first need */
    struct av_table twins, twin_groups;

    struct av_cm_agent *forerunner; /* the parent's, after a fork */
};

/* The holder can't be cancelled. The first waits for the end of a rest that another thread began,
 * and can be cancelled meanwhile. Fork waits too. */
void av_cm_lock(void);
void av_cm_lock_even_at_rest(void);
void av_cm_unlock(void);

/* At rest there is no thread. The one that follows is in the network of the thread that ends the
 * rest. */
void av_cm_begin_rest(void);
void av_cm_end_rest(void);
bool av_cm_is_at_rest(void);

/* NULL if there is none. */
struct av_cm_agent *av_cm_agent(void);
/* Does nothing if it runs. The thread ends by itself when it finds no channel. */
int av_cm_agent_start(void);
/* Does now whatever the thread would find to do. */
void av_cm_catch_up(void);
/* False if the backend stays on this host. */
bool av_cm_uses_network(void);

/* Takes over `fd`. If that is negative, returns -errno. */
int av_cm_file_adopt(struct av_cm_file *file, int fd);
int av_cm_file_watch(struct av_cm_file *file, uint32_t events, void (*serve)(struct av_cm_file *));
void av_cm_file_close(struct av_cm_file *file);

#endif

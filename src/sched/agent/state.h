/* All that an agent holds, for the files of this folder. */
#ifndef AV_SCHED_AGENT_STATE_H
#define AV_SCHED_AGENT_STATE_H

#include "core/list.h"
#include "core/system.h"
#include "sched/agent/agent.h"
#include "sched/agent/catalog.h"
#include "sched/agent/protocol.h"
#include "sched/policy/engine.h"

#include <anyverbs/anyverbs.h>

#define DAY (24 * 3600 * AV_SECOND)

/* A descriptor in the event loop. */
struct watch {
    int fd;
    void (*ready)(struct agent *agent, struct watch *watch);
};

struct agent {
    int events;
    bool is_ending;
    char *folder;
    uint64_t first_incarnation; /* that had this folder */
    uint64_t boot;              /* a digest of the host's boot id */
    struct anyverbs_device *device;
    char *libraries; /* the folder of ours */

    struct journal *journal;
    struct mesh *mesh;
    struct moves *moves;
    struct engine *engine;
    struct balance *balance;
    struct joining *joining;

    struct watch door, signals, messages, moves_news, finished_tasks;
    int task_pipe;
    bool is_door_stuck;
    struct av_list connections, clients, calls, starts, readers;
    size_t connection_count;
    uint64_t last_call, last_job_number;

    struct catalog jobs, members;
    struct member *self;
    bool have_members_changed;

    uint64_t policy_generation;
    uint64_t offered_generation; /* the latest that another node has offered */
};

static inline const char *own_address(const struct agent *agent)
{
    return mesh_self(agent->mesh);
}

#endif

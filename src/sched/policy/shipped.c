/* The policies that come with the release. */
#include "sched/policy/policy.h"
#include "tool/arrays.h"

#include <string.h>

#define HEADING(name, summary) "# " summary "\nversion = 1\nname = " name "\n"

#define GOSSIP                                                        \
    "\n[probe cpu]\n"                                                 \
    "\n[probe memory]\n"                                              \
    "\n[analyzer shortage]\n"                                         \
    "from = memory\n"                                                 \
    "below = 64MiB        # a node with less to spare gets no jobs\n" \
    "\n[manager gossip]\n"                                            \
    "from = cpu, memory, shortage\n"                                  \
    "lifetime = 5s        # nor does one whose report is older\n"

#define LEAST_LOADED(margin)     \
    "\n[manager least-loaded]\n" \
    "from = gossip\n"            \
    "margin = " margin "         # a job stays unless this node's load is higher by more\n"

#define OVERLOAD                                           \
    "\n[probe jobs]\n"                                     \
    "\n[analyzer overload]\n"                              \
    "from = cpu\n"                                         \
    "margin = 0.5         # load beyond the node's CPUs\n" \
    "for = 1s\n"

#define MOVER(sources)                                                   \
    "\n[manager mover]\n"                                                \
    "from = " sources "\n"                                               \
    "caution = 2          # the gain must be this many times the cost\n" \
    "node-cool-down = 2s\n"                                              \
    "job-cool-down = 30s\n"

static const struct {
    const char *name;
    const char *text;
} policies[] = {
    {"round-robin", HEADING("round-robin", "Gives new jobs to the nodes in turn.") GOSSIP
     "\n[manager round-robin]\n"},
    {"least-loaded", HEADING("least-loaded", "Gives each new job to the node with the least load.")
                         GOSSIP LEAST_LOADED("1.0")},
    {"rebalance", HEADING("rebalance", "Places jobs by load, and moves them off overloaded nodes.")
                      GOSSIP LEAST_LOADED("0.5") OVERLOAD
     "\n[manager rebalance]\n"
     "from = overload, jobs, gossip\n" MOVER("rebalance, jobs")},
    {"talkers",
     HEADING("talkers", "Rebalances, and brings heavy talkers together where load allows.")
         GOSSIP LEAST_LOADED("0.5") OVERLOAD
     "\n[probe traffic]\n"
     "\n[analyzer chatter]\n"
     "from = traffic, jobs\n"
     "message-cost = 20us  # what the network adds to each message\n"
     "bandwidth = 1GB      # in a second\n"
     "above = 2%           # of a job's time\n"
     "\n[manager rebalance]\n"
     "from = overload, chatter, jobs, gossip\n"
     "\n[manager talkers]\n"
     "from = chatter, jobs, gossip\n" MOVER("rebalance, talkers, jobs, traffic")},
};

const char *shipped_policy_name(size_t index)
{
    return index < COUNT(policies) ? policies[index].name : NULL;
}

const char *shipped_policy_text(const char *name)
{
    if (strcmp(name, "rebalancing") == 0)
        name = "rebalance";
    for (size_t i = 0; i < COUNT(policies); i++)
        if (strcmp(policies[i].name, name) == 0)
            return policies[i].text;
    return NULL;
}

#include "sched/agent/options.h"

#include "cli/environment.h"
#include "sched/agent/protocol.h"
#include "sched/policy/policy.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/link_options.h"

#include <stdlib.h>
#include <string.h>

static const struct option_usage own_options[] = {
    {"join", "HOST[:PORT]", "a node whose agent to join; it may be this one, or not yet up"},
    {"name", "NAME", "this node's name (default: Slurm's name for it, or else its address)"},
    {"port", "PORT", "the agents' port in rdma_cm (default: 7411)"},
    {"state", "DIR", "where jobs and their output are kept (default: under /var/tmp)"},
    {"policy", "NAME|FILE",
     "the policy until `sched policy` sets one (default: " DEFAULT_POLICY ")"},
};

_Static_assert(COUNT(own_options) + LINK_OPTION_COUNT <= MOST_OPTIONS, "too many options");

static const char details[] =
    "Runs this node's part of the scheduler, for this user, until it gets SIGTERM or\n"
    "SIGINT. Its jobs run on after that, and the next agent takes them back. Agents\n"
    "run each other's commands, so they need a key that all of them share.\n"
    "\n"
    "Examples: anyverbs agent --key-file ~/anyverbs.key\n"
    "          anyverbs agent --key-file ~/anyverbs.key --join node1";

static const char *read_name(const struct command_line *line)
{
    const char *given = option_value(line, "name");
    const char *name = given ? given : value_of("SLURMD_NODENAME");
    if (name[0] != '\0' && !is_word(name, "._-", MESH_NODE_SIZE))
        die(EXIT_OWN_ERROR,
            "%s is '%s', but a name has at most %d letters, digits, '.', '_' and '-', and begins "
            "with a letter or a digit",
            given ? "--name" : "SLURMD_NODENAME", name, MESH_NODE_SIZE - 1);
    return name[0] != '\0' ? name : NULL;
}

static struct policy *read_policy(const char *name)
{
    char why[POLICY_WHY_SIZE];
    char *text = policy_read_text(name);
    struct policy *policy = policy_load(text, name, why);
    if (!policy)
        die(EXIT_OWN_ERROR, "%s", why);
    free(text);
    return policy;
}

/* These backends refuse a key, so the agent keeps it from them. */
static char *withhold_key_file(void)
{
    const char *backend = value_of("ANYVERBS_BACKEND");
    if (strcmp(backend, "roce") != 0 && strcmp(backend, "rdma") != 0)
        return NULL;
    char *path = format_text("%s", value_of("ANYVERBS_KEY_FILE"));
    unsetenv("ANYVERBS_KEY_FILE");
    return path;
}

struct agent_options read_agent_options(char **words)
{
    struct option_usage list[MOST_OPTIONS + 1] = {0};
    memcpy(list, own_options, sizeof own_options);
    list_link_options(list + COUNT(own_options));
    const struct usage usage = {"agent", "[--join HOST] --key-file FILE [OPTION...]", details,
                                list};
    const struct command_line line = read_command_line(&usage, words);
    limit_operands(&line, 0);
    set_link_options(&line);
    settle_options();
    if (value_of("ANYVERBS_KEY_FILE")[0] == '\0')
        die(EXIT_OWN_ERROR, "an agent runs commands, so it needs --key-file FILE; make one with: "
                            "(umask 077; head -c 32 /dev/urandom | base64 > FILE)");

    const char *port = option_value(&line, "port");
    const char *policy = option_value(&line, "policy");
    struct agent_options options = {
        .join = option_value(&line, "join"),
        .name = read_name(&line),
        .state = option_value(&line, "state"),
        .own_key_file = withhold_key_file(),
        .port = port ? (uint16_t)read_whole_number("--port", port, 1, UINT16_MAX) : 0,
    };
    if (options.join) {
        const struct host_and_port other = read_host_and_port("--join", options.join);
        options.join_port = other.port ? other.port : options.port;
        options.join = other.host;
    }
    options.policy = policy ? read_policy(policy) : NULL;
    return options;
}

#include "sched/agent/loop.h"

#include "cli/prefix.h"
#include "sched/agent/aside.h"
#include "sched/agent/balance.h"
#include "sched/agent/clients.h"
#include "sched/agent/door.h"
#include "sched/agent/folder.h"
#include "sched/agent/hosting.h"
#include "sched/agent/joining.h"
#include "sched/agent/members.h"
#include "sched/agent/options.h"
#include "sched/agent/output.h"
#include "sched/agent/policies.h"
#include "sched/agent/reports.h"
#include "sched/agent/starts.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <anyverbs/anyverbs.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#define TICK (100 * AV_MILLISECOND)

enum {
    WANTED_DESCRIPTORS = 16384
};

struct mesh *agent_mesh(const struct agent *agent)
{
    return agent->mesh;
}

struct engine *agent_engine(const struct agent *agent)
{
    return agent->engine;
}

struct journal *agent_journal(const struct agent *agent)
{
    return agent->journal;
}

static void receive(void *owner, const struct mesh_message *message)
{
    struct agent *agent = owner;
    members_hear(agent, message->node);
    if (message->type == MESSAGE_REQUEST)
        serve_node(agent, message->node,
                   &(struct field_reader){message->bytes, message->length, false});
    else if (message->type == MESSAGE_REPLY)
        calls_take_reply(agent, message);
    else if (message->type >= ENGINE_FIRST_MESSAGE && message->type <= ENGINE_LAST_MESSAGE)
        engine_receive(agent->engine, message->node, message->type, message->bytes, message->length,
                       av_clock());
    else if (message->type >= MOVES_FIRST_TYPE && message->type <= MOVES_LAST_TYPE)
        moves_receive(agent->moves, message);
}

static void give_back(void *agent, const struct mesh_message *message)
{
    if (message->type == MESSAGE_REQUEST)
        calls_take_back(agent, message);
}

static void lose(void *owner, const char *node, const char *why)
{
    struct agent *agent = owner;
    members_lose(agent, node, why);
    calls_lose(agent, node, why);
    moves_lose(agent->moves, node, why);
}

static void work_mesh(struct agent *agent, struct watch *watch)
{
    (void)watch;
    mesh_work(agent->mesh);
}

static void work_moves(struct agent *agent, struct watch *watch)
{
    (void)watch;
    moves_work(agent->moves);
}

static void take_signal(struct agent *agent, struct watch *watch)
{
    (void)watch;
    agent->is_ending = true;
}

static void add_watch(const struct agent *agent, struct watch *watch)
{
    if (watch->fd < 0 || av_watch_fd(agent->events, EPOLL_CTL_ADD, watch->fd, EPOLLIN, watch) < 0)
        die(EXIT_OWN_ERROR, "can't set up the event loop: %s", strerror(errno));
}

static void prepare_process(struct agent *agent)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < WANTED_DESCRIPTORS) {
        limit.rlim_cur = limit.rlim_max < WANTED_DESCRIPTORS ? limit.rlim_max : WANTED_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigset_t blocked = ending;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    agent->events = epoll_create1(EPOLL_CLOEXEC);
    agent->signals = (struct watch){signalfd(-1, &ending, SFD_CLOEXEC), take_signal};
    add_watch(agent, &agent->signals);
}

static uint64_t digest_of_boot(void)
{
    char id[64];
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, id, sizeof id);
    av_close(&fd);
    return length > 0 ? digest_of(id, (size_t)length) : av_random();
}

static void open_network(struct agent *agent, const struct agent_options *options)
{
    static struct mesh_handlers handlers = {
        .receive = receive, .give_back = give_back, .lose = lose};
    handlers.owner = agent;
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_probe_backend(NULL, NULL, why, sizeof why) < 0 ||
        anyverbs_describe_device(&agent->device, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
    agent->mesh =
        mesh_open(&(struct mesh_options){.port = options->port, .key_file = options->own_key_file},
                  &handlers, why, sizeof why);
    if (!agent->mesh)
        die(EXIT_OWN_ERROR, "%s", why);
    agent->messages = (struct watch){mesh_fd(agent->mesh), work_mesh};
    add_watch(agent, &agent->messages);
}

static void open_state(struct agent *agent, const char *parent)
{
    agent->folder =
        open_state_folder(parent, own_address(agent), mesh_key_fingerprint(agent->mesh));
    char why[REASON_SIZE];
    char *path = format_text("%s/journal", agent->folder);
    agent->journal = journal_open(path, why, sizeof why);
    if (!agent->journal)
        die(EXIT_OWN_ERROR, "%s", why);
    free(path);
    keeper_begin_probe(agent->folder);
}

static void open_agent(struct agent *agent, const struct agent_options *options)
{
    struct av_list *lists[] = {&agent->connections, &agent->clients, &agent->calls, &agent->starts,
                               &agent->readers};
    for (size_t i = 0; i < COUNT(lists); i++)
        av_list_init(lists[i]);
    agent->boot = digest_of_boot();
    agent->libraries = path_in_prefix("lib");
    agent->last_call = av_calendar_time(); /* replies to an earlier agent fit no call */
    prepare_process(agent);
    door_open(agent);
    aside_open(agent);
    open_network(agent, options);
    open_state(agent, options->state);
    members_open(agent, options->name);
    balance_open(agent);
    policies_open(agent, options->policy);
    jobs_open(agent);
    hosting_open(agent);
    starts_open(agent);
    agent->moves = moves_open(agent);
    agent->moves_news = (struct watch){moves_fd(agent->moves), work_moves};
    add_watch(agent, &agent->moves_news);
    joining_open(agent, options->join, options->join_port);
    remark("the agent of %s is up at %s, with %s in %s", agent->self->card.name, own_address(agent),
           say_count(count_open_jobs(agent), "unfinished job", "unfinished jobs").text,
           agent->folder);
}

static void tick(struct agent *agent, av_time now)
{
    hosting_tick(agent, now);
    joining_tick(agent, now);
    members_tick(agent, now);
    calls_tick(agent, now);
    starts_tick(agent, now);
    reports_tick(agent, now);
    jobs_tick(agent);
    output_tick(agent, now);
    door_tick(agent);
}

/* One event at a time, so that none can be of something that an earlier one has freed. */
static void serve_event(struct agent *agent, av_time deadline)
{
    const av_time others[] = {mesh_deadline(agent->mesh), balance_deadline(agent)};
    for (size_t i = 0; i < COUNT(others); i++)
        deadline = others[i] < deadline ? others[i] : deadline;
    const av_time now = av_clock();
    const av_time wait = deadline > now ? deadline - now + AV_MILLISECOND - 1 : 0;
    struct epoll_event event;
    if (epoll_wait(agent->events, &event, 1, (int)(wait / AV_MILLISECOND)) == 1) {
        struct watch *watch = event.data.ptr;
        watch->ready(agent, watch);
    }
}

void run_agent(char **words)
{
    /* Threads may use these until the process ends. */
    static struct agent agent;
    static struct agent_options options;
    options = read_agent_options(words);
    open_agent(&agent, &options);
    for (av_time next_tick = 0; !agent.is_ending; serve_event(&agent, next_tick)) {
        const av_time now = av_clock();
        if (next_tick <= now) {
            tick(&agent, now);
            next_tick = now + TICK;
        }
        balance_work(&agent, now);
        if (mesh_deadline(agent.mesh) <= av_clock())
            mesh_work(agent.mesh);
    }
    remark("the agent ends; its jobs run on");
    moves_close(agent.moves);
    journal_sync(agent.journal);
    mesh_close(agent.mesh);
    exit(EXIT_SUCCESS);
}

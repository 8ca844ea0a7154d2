#include "cm/agent.h"

#include "backend_rdma/rdma.h"
#include "cm/id.h"
#include "cm/lookup.h"
#include "cm/mailbox.h"
#include "cm/qp1.h"
#include "core/moving.h"
#include "core/process.h"
#include "core/system.h"
#include "core/text.h"
#include "verbs/backends.h"
#include "verbs/device.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

enum {
    FILES_IN_A_TURN = 64
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holders_cancel_state;
static struct av_cm_agent *agent;
/* Agents without a thread. Their memory stays as it is, since most children soon call exec. */
static struct av_cm_agent *forsaken;
static struct {
    bool is_on;
    bool is_beginning; /* the thread has yet to end */
    pthread_cond_t has_ended;
} rest = {.has_ended = PTHREAD_COND_INITIALIZER};

static const struct av_cm_hooks hooks = {
    .send = av_cm_mailbox_send,
    .request = av_cm_id_welcome,
    .tell = av_cm_id_hear,
    .is_anothers = av_cm_qp1_is_anothers,
};

struct av_cm_agent *av_cm_agent(void)
{
    return agent;
}

bool av_cm_uses_network(void)
{
    const struct av_backends *backends = av_node_backends_now(agent->node);
    for (uint8_t i = 0; i < backends->count; i++)
        if (!(backends->at[i]->traits & ANYVERBS_BACKEND_IS_LOCAL))
            return true;
    return false;
}

int av_cm_file_adopt(struct av_cm_file *file, int fd)
{
    if (fd < 0)
        return -errno;
    *file = (struct av_cm_file){.fd = fd};
    av_list_init(&file->in_agent);
    av_list_append(&agent->files, &file->in_agent);
    return 0;
}

int av_cm_file_watch(struct av_cm_file *file, uint32_t events, void (*serve)(struct av_cm_file *))
{
    const int operation = file->serve ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    const int error = av_watch_fd(agent->epoll_fd, operation, file->fd, events, file);
    if (!error)
        file->serve = serve;
    return error;
}

void av_cm_file_close(struct av_cm_file *file)
{
    if (file->fd < 0)
        return;
    /* Closing would not do, while a child on its way to exec has a copy. */
    if (file->serve)
        (void)av_watch_fd(agent->epoll_fd, EPOLL_CTL_DEL, file->fd, 0, NULL);
    av_list_remove(&file->in_agent);
    av_close(&file->fd);
}

static void set_alarm(av_time time)
{
    const struct itimerspec setting = {.it_value = av_timespec(time == AV_NEVER ? 0 : time)};
    agent->alarm_time = time;
    (void)timerfd_settime(agent->alarm.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void silence_alarm(struct av_cm_file *file)
{
    (void)file;
    set_alarm(AV_NEVER);
}

static void take_lock(void)
{
    const int cancel_state = av_forbid_cancel();
    pthread_mutex_lock(&lock);
    holders_cancel_state = cancel_state;
}

static void await_end_of_rest(void)
{
    while (rest.is_on && !av_moving_is_pauser())
        pthread_cond_wait(&rest.has_ended, &lock);
}

static void before_fork(void)
{
    const int cancel_state = av_forbid_cancel();
    pthread_mutex_lock(&lock);
    await_end_of_rest();
    holders_cancel_state = cancel_state;
}

void av_cm_unlock(void)
{
    if (agent && !rest.is_on && av_timers_next(&agent->timers) != agent->alarm_time)
        set_alarm(av_timers_next(&agent->timers));
    const int cancel_state = holders_cancel_state;
    pthread_mutex_unlock(&lock);
    av_allow_cancel(cancel_state);
}

static void forsake(void)
{
    agent->forerunner = forsaken;
    forsaken = agent;
    agent = NULL;
}

/* The child must not keep the parent's ports claimed, or its ties whole. */
static void in_child(void)
{
    if (agent) {
        AV_LIST_EACH (node, &agent->files)
            av_close(&AV_CONTAINER(node, struct av_cm_file, in_agent)->fd);
        av_close(&agent->epoll_fd);
        av_cm_mailbox_close();
        av_node_release();
        forsake();
    }
    rest.is_on = false;
    pthread_cond_init(&rest.has_ended, NULL);
    av_cm_unlock();
}

/* The core registers first, so that a fork takes our lock before its own. */
static void watch_forks(void)
{
    av_process_lock();
    av_process_unlock();
    pthread_atfork(before_fork, av_cm_unlock, in_child);
}

static pthread_once_t forks_are_watched = PTHREAD_ONCE_INIT;

static void end_cancelled_wait(void *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

/* The thread that paused may cancel and join this one before it resumes. */
static void await_end_of_rest_or_cancel(void)
{
    const int cancel_state = holders_cancel_state;
    pthread_cleanup_push(end_cancelled_wait, NULL);
    av_allow_cancel(cancel_state);
    await_end_of_rest();
    holders_cancel_state = av_forbid_cancel();
    pthread_cleanup_pop(0);
}

void av_cm_lock(void)
{
    pthread_once(&forks_are_watched, watch_forks);
    take_lock();
    if (rest.is_on)
        await_end_of_rest_or_cancel();
}

void av_cm_lock_even_at_rest(void)
{
    pthread_once(&forks_are_watched, watch_forks);
    take_lock();
    while (rest.is_beginning) {
        av_cm_unlock();
        av_nap();
        take_lock();
    }
}

/* One at a time, since serving a file may close others. False if the program has closed ours. */
static bool serve_files(void)
{
    for (unsigned served = 0; served < FILES_IN_A_TURN; served++) {
        struct epoll_event event;
        const int count = epoll_wait(agent->epoll_fd, &event, 1, 0);
        if (count <= 0)
            return count == 0 || errno == EINTR;
        struct av_cm_file *file = event.data.ptr;
        file->serve(file);
    }
    return true;
}

void av_cm_catch_up(void)
{
    (void)serve_files();
}

/* The mailbox lingers for its last datagrams, so it goes before the ties. */
static void stop(void)
{
    av_cm_mailbox_close();
    av_cm_contacts_close();
    av_cm_callers_close();
    av_cm_manager_close(&agent->manager);
    av_cm_file_close(&agent->kernel);
    av_cm_file_close(&agent->alarm);
    av_close(&agent->epoll_fd);
    av_node_release();
    free(agent);
    agent = NULL;
}

/* Returns false if the agent is to stay, for a thread that follows the rest. */
static bool serve(void)
{
    while (!rest.is_on && agent->channels.count > 0) {
        struct pollfd any = {agent->epoll_fd, POLLIN, 0};
        av_cm_unlock();
        (void)poll(&any, 1, -1);
        take_lock();
        if (rest.is_on)
            break;
        if (!serve_files()) {
            av_warn("the program has closed rdma_cm's descriptors; its connections are lost");
            forsake();
            return true;
        }
        av_timers_run(&agent->timers, av_clock());
    }
    if (!rest.is_on)
        stop();
    return !rest.is_on;
}

static void *run(void *unused)
{
    take_lock();
    if (serve())
        pthread_detach(pthread_self());
    av_cm_unlock();
    return unused;
}

static int start_thread(void)
{
    const int error = av_thread_start(&agent->thread, "anyverbs-cm", run, NULL);
    agent->has_thread = !error;
    return error;
}

bool av_cm_is_at_rest(void)
{
    return rest.is_on;
}

void av_cm_begin_rest(void)
{
    rest.is_on = true;
    if (!agent || !agent->has_thread)
        return;
    const int cancel_state = holders_cancel_state;
    const pthread_t thread = agent->thread;
    agent->has_thread = false;
    rest.is_beginning = true;
    set_alarm(1);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    pthread_mutex_lock(&lock);
    rest.is_beginning = false;
    holders_cancel_state = cancel_state;
}

void av_cm_end_rest(void)
{
    rest.is_on = false;
    pthread_cond_broadcast(&rest.has_ended);
    const int error = agent ? start_thread() : 0;
    if (error)
        av_warn("can't start rdma_cm's thread again, so no more events come: %s",
                av_error_format(-error).text);
}

/* The kernel would disconnect for a process that ends. Without ties, nothing else tells the peer.
 */
__attribute__((destructor)) static void part_at_exit(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return;
    if (agent && agent->mailbox && av_cm_uses_qp1())
        av_cm_manager_part(&agent->manager, av_clock());
    pthread_mutex_unlock(&lock);
}

static void set_up(const struct av_node *node)
{
    *agent = (struct av_cm_agent){
        .node = node,
        .alarm = AV_CM_NO_FILE,
        .alarm_time = AV_NEVER,
        .has_real_devices = av_rdma_is_beside_ours(),
        .kernel = AV_CM_NO_FILE,
        .manager = {.hooks = &hooks,
                    .timers = &agent->timers,
                    .guid = be64toh(av_device_guid(&node->host.address)),
                    /* QP1 answers for a whole host, and an adapter's may not answer at all. */
                    .patience =
                        av_node_packets(node) ? 0 : node->settings.patience_ms * AV_MILLISECOND,
                    .doubts_ties = node->key != NULL,
                    .next_id = (uint32_t)av_random()},
    };
    av_cm_manager_open(&agent->manager);
    av_list_init(&agent->files);
    av_list_init(&agent->idle_contacts);
    av_list_init(&agent->searches);
    av_list_init(&agent->callers);
    av_list_init(&agent->new_callers);
}

static int open_files(void)
{
    agent->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (agent->epoll_fd < 0)
        return -errno;
    const int error = av_cm_file_adopt(&agent->alarm, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    return error ? error : av_cm_file_watch(&agent->alarm, EPOLLIN, silence_alarm);
}

int av_cm_agent_start(void)
{
    if (agent)
        return 0;
    const struct av_node *node;
    struct av_reason why;
    if (av_node_acquire(av_choose_backends, &node, &why) != 0) {
        av_warn("%s", why.text);
        return -ENODEV;
    }
    agent = malloc(sizeof *agent);
    if (!agent) {
        av_node_release();
        return -ENOMEM;
    }
    set_up(node);
    int error = open_files();
    if (!error)
        error = start_thread();
    if (error)
        stop();
    return error;
}

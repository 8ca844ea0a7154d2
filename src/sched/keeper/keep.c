#include "sched/keeper/keep.h"

#include "sched/keeper/family.h"
#include "sched/keeper/probe.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum watched {
    WATCHED_BELL = STREAMS,
    WATCHED_DOOR,
    FIRST_WATCHER,
};

struct keep keep = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    (void)pthread_mutex_lock(&keep.lock);
}

static void unlock(void)
{
    (void)pthread_mutex_unlock(&keep.lock);
}

static void ring(int watcher)
{
    (void)send(watcher, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void publish(void)
{
    keep.record.state.dropped_bytes =
        keep.outputs[STREAM_OUT].dropped + keep.outputs[STREAM_ERR].dropped;
    (void)record_write(FD_RECORD, &keep.record);
    (void)fdatasync(FD_RECORD);
    for (size_t i = 0; i < keep.watcher_count; i++)
        ring(keep.watchers[i]);
}

struct record keep_record(void)
{
    lock();
    const struct record record = keep.record;
    unlock();
    return record;
}

void keep_enter(enum keeper_phase phase, bool is_suspended)
{
    lock();
    keep.record.state.phase = phase;
    keep.record.state.is_suspended = is_suspended;
    keep.record.state.has_run_here |= phase <= KEEPER_PAUSED;
    publish();
    unlock();
}

void keep_retire(void)
{
    keep.wants_retirement = true;
    (void)eventfd_write(keep.keepers_bell, 1);
}

static void drain(void)
{
    for (size_t i = 0; i < COUNT(keep.outputs); i++)
        output_drain(&keep.outputs[i]);
}

bool keep_catch_up(void)
{
    lock();
    drain();
    publish();
    const bool has_ended = poll(&(struct pollfd){keep.status_pipe, POLLIN, 0}, 1, 0) != 0;
    unlock();
    return !has_ended;
}

static int open_outputs(void)
{
    const int error =
        output_open(&keep.outputs[STREAM_OUT], FD_FOLDER, KEEPER_STDOUT, keep.output_limit);
    return error ? error
                 : output_open(&keep.outputs[STREAM_ERR], FD_FOLDER, KEEPER_STDERR,
                               keep.output_limit);
}

int keep_adopt(const char *control_name, uint64_t dropped_bytes)
{
    lock();
    (void)snprintf(keep.record.control_name, sizeof keep.record.control_name, "%s", control_name);
    keep.outputs[STREAM_OUT].dropped = dropped_bytes;
    const int error = open_outputs();
    unlock();
    return error;
}

/* With the lock. */
static noreturn void finish(enum keeper_phase phase, int wait_status)
{
    /* Mostly it is the last, and then /proc need not be searched. */
    if (keep.record.root > 0 && kill(keep.record.root, SIGKILL) == 0)
        (void)waitpid(keep.record.root, NULL, 0);
    family_end_own();
    drain();
    (void)keeper_remove_tree(FD_FOLDER, IMAGE_FOLDER);
    keep.record.has_begun = true;
    keep.record.state.phase = phase;
    keep.record.state.wait_status = wait_status;
    keep.record.state.is_suspended = false;
    publish();
    _exit(0);
}

static void wish_suspension(bool wants_it)
{
    keep.wants_suspension = wants_it;
    (void)eventfd_write(keep.stewards_bell, 1);
}

static void pass_signal_on(int signal)
{
    const enum keeper_phase phase = keep.record.state.phase;
    /* A warden that is stopped would not report it. */
    if (signal == SIGKILL)
        finish(KEEPER_ENDED, SIGKILL);
    if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGCONT)
        wish_suspension(false);
    const bool is_left_running = phase == KEEPER_RUNNING || phase == KEEPER_PAUSED;
    if (phase != KEEPER_RESTORING && (signal != SIGCONT || is_left_running))
        family_signal(&keep.record, signal);
}

/* Returns false once it has hung up. */
static bool serve_watcher(int watcher)
{
    struct wish wish = {0};
    const ssize_t got = recv(watcher, &wish, sizeof wish, MSG_DONTWAIT);
    if (wish.kind == WISH_SIGNAL)
        pass_signal_on(wish.signal);
    else if (wish.kind == WISH_SUSPEND || wish.kind == WISH_RESUME)
        wish_suspension(wish.kind == WISH_SUSPEND);
    /* One that left a ring unread resets the connection, but its last wishes are still to come. */
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == ECONNRESET));
}

/* It may have read the record before the last change. */
static void admit_watcher(void)
{
    const int watcher = accept4(FD_WATCH, NULL, NULL, SOCK_CLOEXEC);
    if (watcher < 0)
        return;
    keep.watchers = reallocarray(keep.watchers, keep.watcher_count + 1, sizeof *keep.watchers);
    if (!keep.watchers)
        finish(KEEPER_LOST, 0);
    keep.watchers[keep.watcher_count++] = watcher;
    ring(watcher);
}

static void take_status(void)
{
    int status;
    const bool is_told = read(keep.status_pipe, &status, sizeof status) == sizeof status;
    finish(is_told ? KEEPER_ENDED : KEEPER_LOST, is_told ? status : 0);
}

static noreturn void serve(void)
{
    for (lock();;) {
        const size_t watchers = keep.watcher_count;
        struct pollfd *news = allocate(FIRST_WATCHER + watchers, sizeof *news);
        const int fixed[FIRST_WATCHER] = {keep.outputs[STREAM_OUT].pipe,
                                          keep.outputs[STREAM_ERR].pipe, keep.status_pipe,
                                          keep.keepers_bell, FD_WATCH};
        for (size_t i = 0; i < FIRST_WATCHER + watchers; i++)
            news[i] = (struct pollfd){
                i < FIRST_WATCHER ? fixed[i] : keep.watchers[i - FIRST_WATCHER], POLLIN, 0};
        unlock();
        (void)poll(news, FIRST_WATCHER + watchers, -1);
        lock();
        if (keep.wants_retirement)
            finish(KEEPER_RETIRED, 0);
        if (news[STREAM_STATUS].revents)
            take_status();
        if (news[STREAM_OUT].revents || news[STREAM_ERR].revents)
            drain();
        for (size_t i = watchers; i-- > 0;) {
            if (news[FIRST_WATCHER + i].revents && !serve_watcher(keep.watchers[i])) {
                keeper_close(&keep.watchers[i]);
                keep.watchers[i] = keep.watchers[--keep.watcher_count];
            }
        }
        if (news[WATCHED_DOOR].revents)
            admit_watcher();
        free(news);
    }
}

static int open_pipes(void)
{
    int *const own_ends[STREAMS] = {&keep.outputs[STREAM_OUT].pipe, &keep.outputs[STREAM_ERR].pipe,
                                    &keep.status_pipe};
    for (size_t i = 0; i < STREAMS; i++) {
        int ends[2];
        struct stat status;
        if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0 ||
            fstat(ends[0], &status) != 0)
            return -errno;
        *own_ends[i] = ends[0];
        keep.job_pipes[i] = ends[1];
        keep.pipe_inodes[i] = status.st_ino;
    }
    keep.keepers_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    keep.stewards_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return keep.keepers_bell < 0 || keep.stewards_bell < 0 ? -errno : 0;
}

static int start_job(const struct order *order)
{
    struct record *record = &keep.record;
    keep.output_limit = order->job.output_limit;
    const int error = open_outputs();
    if (error)
        return error;
    pid_t root = order->wants_namespaces
                     ? warden_start_apart(order, record->control_name, keep.job_pipes)
                     : -1;
    if (root > 0)
        record->state.is_movable = true;
    else
        root = warden_start_plainly(order, record->control_name, keep.job_pipes);
    if (root < 0)
        return root;
    record->root = root;
    for (size_t i = 0; i < STREAMS; i++)
        keeper_close(&keep.job_pipes[i]);
    return 0;
}

static void await_clone(void)
{
    const pid_t init = warden_start_apart(NULL, NULL, NULL);
    keep.init_error = init < 0 ? -init : 0;
    keep.record.root = init < 0 ? 0 : init;
    keep.record.state.is_movable = true;
}

static int begin(void)
{
    const struct order *order = order_read(FD_ORDER);
    uint64_t name[2] = {(uint64_t)getpid(), (uint64_t)keeper_milliseconds()};
    (void)!getrandom(name, sizeof name, GRND_NONBLOCK);
    keep.record = record_read(FD_RECORD);
    keep.record.has_begun = true;
    (void)snprintf(keep.record.control_name, sizeof keep.record.control_name,
                   "%016" PRIx64 "%016" PRIx64, name[0], name[1]);
    int error = record_write(FD_RECORD, &keep.record);
    if (!error)
        error = open_pipes();
    if (!error && order)
        error = start_job(order);
    else if (!error)
        await_clone();
    (void)close(FD_ORDER);
    pthread_t steward;
    if (!error)
        error = record_write(FD_RECORD, &keep.record);
    return error ? error : -pthread_create(&steward, NULL, steward_run, NULL);
}

static noreturn void run_keeper(const char *path)
{
    keep.path = path;
    for (size_t i = 0; i < COUNT(keep.outputs); i++)
        keep.outputs[i].pipe = keep.outputs[i].file = -1;
    closefrom(FD_BEYOND);
    for (int fd = FD_RECORD; fd < FD_BEYOND; fd++)
        if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0)
            die(EXIT_OWN_ERROR, "a keeper is started only by `anyverbs agent`");
    (void)prctl(PR_SET_NAME, "anyverbs-keeper");
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)!chdir("/");
    const int error = begin();
    if (!error)
        serve();
    (void)dprintf(keep.outputs[STREAM_ERR].file, "anyverbs: can't start the job: %s\n",
                  strerror(-error));
    finish(keep.record.state.has_run_here ? KEEPER_ENDED : KEEPER_RETIRED,
           W_EXITCODE(EXIT_CANNOT_RUN, 0));
}

bool keeper_is_called(int argc, char **argv)
{
    return argc == 3 && (strcmp(argv[1], ROLE_KEEPER) == 0 || strcmp(argv[1], ROLE_WARDEN) == 0 ||
                         strcmp(argv[1], ROLE_PROBE) == 0);
}

int keeper_main(int argc, char **argv)
{
    (void)argc;
    if (strcmp(argv[1], ROLE_PROBE) == 0)
        return probe_main(argv[2]);
    if (strcmp(argv[1], ROLE_WARDEN) == 0)
        warden_main(argv[2]);
    run_keeper(argv[2]);
}

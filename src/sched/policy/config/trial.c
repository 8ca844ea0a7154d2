/* A policy's first run, in a child and on a made-up cluster. */
#include "core/system.h"
#include "sched/policy/config/parts.h"
#include "sched/policy/engine.h"
#include "tool/arrays.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    TRIAL_SECONDS = 5,
    TRIAL_READINGS = 8,
};

static void send_nowhere(void *context, const char *node, uint16_t type, const void *bytes,
                         size_t length)
{
    (void)context, (void)node, (void)type, (void)bytes, (void)length;
}

static bool move_nothing(void *context, const char *job, const char *node)
{
    (void)context, (void)job, (void)node;
    return false;
}

static void rehearse(struct policy *policy, char why[POLICY_WHY_SIZE])
{
    static const struct engine_member members[] = {{"192.0.2.2", true}, {"192.0.2.3", false}};
    static const struct anyverbs_job jobs[] = {
        {.id = "a", .load = 1, .age = 60, .efficiency = 0.5, .bytes = 1 << 20, .may_move = true},
        {.id = "b", .load = 1, .efficiency = -1},
    };
    static const struct anyverbs_talk talk = {"a", 1, 2, 1e5, 1e8};
    const struct engine_host host = {.send = send_nowhere, .move = move_nothing};
    struct engine *engine = engine_create("192.0.2.1", 1, &host, 0);
    if (!engine_prepare(engine, policy, why))
        return;
    engine_commit(engine, 0);
    engine_place(engine, 0);
    engine_set_members(engine, members, COUNT(members), 0);
    const struct engine_reading reading = {
        .figures =
            {{.cpus = 1, .own = 2, .pressure = 1}, {1 << 30, 1 << 29}, jobs, COUNT(jobs), &talk, 1},
        .can_move = true};
    for (av_time i = 1; i <= TRIAL_READINGS; i++) {
        engine_take_reading(engine, &reading, i * ENGINE_READING_INTERVAL);
        engine_place(engine, i * ENGINE_READING_INTERVAL);
    }
    engine_destroy(engine);
}

/* The verdict is a complaint, or empty. */
static noreturn void run_child(struct policy *policy, const char *origin, int verdict)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(fatal); i++) {
        signal(fatal[i], SIG_DFL);
        sigaddset(&signals, fatal[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    alarm(TRIAL_SECONDS);
    char why[POLICY_WHY_SIZE] = "";
    if (policy_assemble(policy, &(struct complaint){origin, why}))
        rehearse(policy, why);
    _exit(write(verdict, why, sizeof why) != sizeof why);
}

static const struct part *first_plugin(const struct policy *policy)
{
    const struct part *part = policy->parts;
    while (!part->library.key)
        part++;
    return part;
}

static bool await_verdict(int verdict, char why[POLICY_WHY_SIZE])
{
    struct pollfd watch = {.fd = verdict, .events = POLLIN};
    int ready;
    do
        ready = poll(&watch, 1, (TRIAL_SECONDS + 1) * 1000);
    while (ready < 0 && errno == EINTR);
    return ready == 1 && read(verdict, why, POLICY_WHY_SIZE) == POLICY_WHY_SIZE;
}

static const char *describe_end(int status)
{
    if (!WIFSIGNALED(status))
        return "it ended the process";
    return WTERMSIG(status) == SIGALRM || WTERMSIG(status) == SIGKILL ? "it did not return in time"
                                                                      : strsignal(WTERMSIG(status));
}

bool policy_try(struct policy *policy, const struct complaint *complaint)
{
    const size_t line = first_plugin(policy)->library.line;
    int ends[2] = {-1, -1};
    const pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    const int error = errno;
    if (child == 0)
        run_child(policy, complaint->origin, ends[1]);
    av_close(&ends[1]);
    const bool has_verdict = child > 0 && await_verdict(ends[0], complaint->why);
    av_close(&ends[0]);
    if (child < 0)
        return policy_complain(complaint, line, "can't try the shared object: %s", strerror(error));

    /* The agent's loop may have reaped it, and then the number is no longer ours to kill. */
    int status = 0;
    if (waitpid(child, &status, WNOHANG) == 0) {
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
    }
    complaint->why[POLICY_WHY_SIZE - 1] = '\0';
    if (has_verdict)
        return complaint->why[0] == '\0';
    return policy_complain(complaint, line,
                           "a shared object of this policy failed its trial run: %s",
                           describe_end(status));
}

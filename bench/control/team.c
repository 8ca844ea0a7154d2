#include "control/team.h"

#include "base/process.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct roster {
    unsigned count;
    pid_t pids[MAX_TEAM_SIZE];
    int leader_ends[MAX_TEAM_SIZE];
    int member_ends[MAX_TEAM_SIZE];
    unsigned channel_end; /* the ranks from 1 to below this have channels */
};

void settle_in(const struct worker *worker)
{
    struct reason why;
    if (!host_enter(&worker->host, &why))
        fail_case("%s", why.text);
    job_apply(&worker->job);
}

/* Keeps the ends that belong to `rank`. */
static void close_channels(const struct roster *roster, unsigned rank)
{
    for (unsigned i = 1; i < roster->channel_end; i++) {
        if (rank != 0)
            close(roster->leader_ends[i]);
        if (rank != i)
            close(roster->member_ends[i]);
    }
}

static noreturn void become_worker(const struct team *team, const struct roster *roster,
                                   unsigned rank, struct scoreboard *board)
{
    /* A group of its own, which can be killed together with any tool that it starts. */
    setpgid(0, 0);
    signal(SIGTTOU, SIG_IGN);
    close_channels(roster, rank);
    struct worker worker = {
        .job = *team->job,
        .host = team->hosts[rank % team->host_count],
        .peer = team->hosts[rank == 0 ? 1 % team->host_count : 0].address,
        .rank = rank,
        .team_size = team->size,
        .channel = rank == 0 ? roster->leader_ends[1] : roster->member_ends[rank],
        .channels = roster->leader_ends,
    };
    worker_begin(&worker, board);
    if (team->prepare)
        team->prepare(&worker, team->context);
    else
        settle_in(&worker);
    team->work(&worker);
    if (rank == 0)
        succeed();
    /* The others may still need our answers. */
    for (;;)
        pause();
}

static bool start(const struct team *team, struct roster *roster, struct scoreboard *board)
{
    for (; roster->channel_end < team->size; roster->channel_end++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return false;
        roster->leader_ends[roster->channel_end] = ends[0];
        roster->member_ends[roster->channel_end] = ends[1];
    }
    for (; roster->count < team->size; roster->count++) {
        const pid_t pid = fork_child();
        if (pid < 0)
            return false;
        if (pid == 0)
            become_worker(team, roster, roster->count, board);
        setpgid(pid, pid);
        roster->pids[roster->count] = pid;
    }
    return true;
}

/* They are not reaped yet, so that their ids stay ours until the groups are killed. */
static bool has_anyone_ended(const struct roster *roster)
{
    for (unsigned i = 0; i < roster->count; i++) {
        if (command_has_ended(&(struct command){.pid = roster->pids[i]}))
            return true;
    }
    return false;
}

/* False if the time ran out. */
static bool await_verdict(const struct roster *roster, const struct scoreboard *board,
                          uint64_t deadline)
{
    while (!interruption() && !has_anyone_ended(roster)) {
        const uint64_t time = now();
        if (time >= deadline)
            return false;
        await_event(-1, deadline - time);
    }
    /* Another worker may be halfway through writing the verdict. */
    const volatile enum status *status = &board->outcome.status;
    for (int turn = 0; turn < 100 && *status == STATUS_PENDING && !interruption(); turn++)
        sleep_for(MILLISECOND);
    return true;
}

/* Returns the wait status of a worker that crashed, or 0. */
static int disband(const struct roster *roster)
{
    for (unsigned i = 0; i < roster->count; i++)
        kill(-roster->pids[i], SIGKILL);
    int crash = 0;
    for (unsigned i = 0; i < roster->count; i++) {
        int status = 0;
        waitpid(roster->pids[i], &status, 0);
        if (status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
            crash = status;
        while (waitpid(-roster->pids[i], NULL, 0) > 0)
            continue;
    }
    return crash;
}

static void judge(struct outcome *outcome, const struct job *job, bool is_in_time, int crash)
{
    if (!crash && (outcome->status != STATUS_PENDING || interruption()))
        return;
    outcome->status = STATUS_FAILED;
    if (WIFSIGNALED(crash) && WTERMSIG(crash) == SIGALRM) {
        outcome->status = STATUS_TIMED_OUT;
        explain(&outcome->why, "its time ran out");
    } else if (WIFSIGNALED(crash)) {
        explain(&outcome->why, "a process ended: %s", strsignal(WTERMSIG(crash)));
    } else if (crash) {
        explain(&outcome->why, "a process exited with status %d", WEXITSTATUS(crash));
    } else if (is_in_time) {
        explain(&outcome->why, "a process was killed");
    } else {
        outcome->status = STATUS_TIMED_OUT;
        explain(&outcome->why, "no end within %u s", job->time_limit_s);
    }
}

struct outcome run_team(const struct team *team)
{
    struct scoreboard *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        die("out of memory");
    for (size_t i = 0; i < METRIC_COUNT; i++)
        board->outcome.values[i] = NAN;

    struct roster roster = {.leader_ends = {-1, -1}, .channel_end = 1};
    const int error = start(team, &roster, board) ? 0 : errno;
    close_channels(&roster, MAX_TEAM_SIZE);
    const bool is_in_time =
        error || await_verdict(&roster, board, now() + team->job->time_limit_s * SECOND);
    /* Taken now, since those who are killed last would blame those who were killed first. */
    struct outcome outcome = board->outcome;
    judge(&outcome, team->job, is_in_time, disband(&roster));
    if (error) {
        outcome.status = STATUS_FAILED;
        explain(&outcome.why, "can't start %u processes: %s", team->size, strerror(error));
    }
    munmap(board, sizeof *board);
    return outcome;
}

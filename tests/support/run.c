#include "support/run.h"

#include "support/network.h"
#include "support/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SIDES = 2,
    LIMIT_SECONDS = 60
};

static const char *const side_names[SIDES] = {"requester", "responder"};
static const int crash_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction crash_handlers[TEST_COUNT(crash_signals)];

struct player {
    const struct test_scenario *scenario;
    struct test_side side;
    pid_t process; /* 0 if it has none of its own, or no longer */
};

void test_run_save_crash_handlers(void)
{
    for (size_t i = 0; i < TEST_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], NULL, &crash_handlers[i]);
}

static double time_scale_of(const struct test_run *run)
{
    return test_time_scale() * (run->scenario->flags & TEST_LONG ? 10 : 1);
}

static void *play(void *argument)
{
    struct player *player = argument;
    player->scenario->body(&player->side);
    test_note("the clean-up");
    if (!(player->scenario->flags & TEST_RESPONDER_LEAVES))
        test_barrier(&player->side);
    if (player->side.clean_up)
        player->side.clean_up(&player->side);
    return NULL;
}

static _Noreturn void be_side(const struct test_run *run, struct player players[SIDES], int index)
{
    for (size_t i = 0; i < TEST_COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &crash_handlers[i], NULL);
    char scale[32];
    (void)snprintf(scale, sizeof scale, "%g", time_scale_of(run));
    CHECK_SYS(setenv("TEST_TIME_SCALE", scale, 1));
    CHECK_SYS(setenv("ANYVERBS_PROGRESS", run->progress, 1));
    if (run->topology == TEST_ONE_PROCESS) {
        pthread_t responder;
        CHECK_EQ(pthread_create(&responder, NULL, play, &players[TEST_RESPONDER]), 0);
        play(&players[TEST_REQUESTER]);
        CHECK_EQ(pthread_join(responder, NULL), 0);
    } else {
        close(players[1 - index].side.channel);
        play(&players[index]);
    }
    exit(EXIT_SUCCESS);
}

static enum test_verdict judge(const struct test_run *run, int index, int status)
{
    bool may_be_killed = index == TEST_RESPONDER && (run->scenario->flags & TEST_RESPONDER_LEAVES);
    if (status == 0 || (may_be_killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL))
        return TEST_PASSED;
    if (WIFEXITED(status) && WEXITSTATUS(status) == TEST_EXIT_SKIP)
        return TEST_SKIPPED;
    if (WIFSIGNALED(status))
        printf("the %s died: %s\n", side_names[index], strsignal(WTERMSIG(status)));
    else
        printf("the %s failed with status %d\n", side_names[index], WEXITSTATUS(status));
    return TEST_FAILED;
}

/* The first side that doesn't pass decides, and the other is ended. */
static enum test_verdict await_sides(const struct test_run *run, struct player players[SIDES])
{
    int64_t deadline = test_now_ns() + (int64_t)(LIMIT_SECONDS * time_scale_of(run) * 1e9);
    enum test_verdict verdict = TEST_PASSED;
    while (verdict == TEST_PASSED && (players[0].process || players[1].process)) {
        test_sleep_ms(2);
        for (int i = 0; i < SIDES && verdict == TEST_PASSED; i++) {
            int status;
            if (players[i].process && waitpid(players[i].process, &status, WNOHANG) > 0) {
                players[i].process = 0;
                verdict = judge(run, i, status);
            } else if (players[i].process && test_now_ns() > deadline) {
                printf("the %s hangs\n", side_names[i]);
                verdict = TEST_FAILED;
            }
        }
    }
    for (int i = 0; i < SIDES; i++) {
        if (players[i].process) {
            int status = 0;
            kill(players[i].process, SIGKILL);
            waitpid(players[i].process, &status, 0);
            /* A side that skips alone makes the other fail, and that may be seen first. */
            if (WIFEXITED(status) && WEXITSTATUS(status) == TEST_EXIT_SKIP)
                verdict = TEST_SKIPPED;
        }
    }
    return verdict;
}

static enum test_wiring wiring_of(const struct test_run *run)
{
    if (run->topology & (TEST_RELAY | TEST_BAD_LINK))
        return TEST_WIRING_RELAY;
    return run->on_loopback ? TEST_WIRING_LOOPBACK : TEST_WIRING_VETH;
}

static int host_of(const struct test_run *run, int index)
{
    return run->topology & (TEST_ONE_PROCESS | TEST_ONE_HOST) ? 0 : index;
}

enum test_verdict test_run_perform(const struct test_run *run)
{
    struct test_network network;
    test_network_open(&network, wiring_of(run), run->scenario->flags & TEST_IPV6);
    if (run->topology == TEST_BAD_LINK)
        test_link_make_bad(network.link);

    int channel[SIDES];
    CHECK_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel));
    struct player players[SIDES];
    for (int i = 0; i < SIDES; i++) {
        players[i] = (struct player){
            .scenario = run->scenario,
            .side.is_requester = i == TEST_REQUESTER,
            .side.is_responder = i == TEST_RESPONDER,
            .side.topology = run->topology,
            .side.address = network.address[host_of(run, i)],
            .side.link = network.link,
            .side.channel = channel[i],
        };
    }
    int processes = run->topology & (TEST_ALONE | TEST_ONE_PROCESS) ? 1 : SIDES;
    for (int i = 0; i < processes; i++) {
        players[i].process = test_fork();
        if (players[i].process == 0) {
            test_network_enter(&network, host_of(run, i));
            be_side(run, players, i);
        }
    }
    close(channel[0]);
    close(channel[1]);

    enum test_verdict verdict = await_sides(run, players);
    test_network_close(&network);
    return verdict;
}

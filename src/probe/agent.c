#include "probe/agent.h"

#include "core/system.h"
#include "probe/link_figures.h"
#include "probe/speed.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define SPEED_WINDOW (800 * AV_MILLISECOND)
#define PING_TIME (150 * AV_MILLISECOND)
#define STAGE_TIME (100 * AV_MILLISECOND) /* a multiple of the usual periods of CPU quotas */
/* The leader gives a sign of life once in each timeout. */
#define LEADER_GRACE (5 * AV_SECOND)

enum {
    QUICK_DIVISOR = 10
};

struct child child_start(void)
{
    int ends[2];
    const pid_t parent = getpid();
    signal(SIGCHLD, SIG_DFL);
    const pid_t id = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (id < 0)
        die(EXIT_OWN_ERROR, "can't start a second process: %s", strerror(errno));
    if (id == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(EXIT_OWN_ERROR);
    close(ends[id == 0]);
    return (struct child){id, ends[id != 0]};
}

void child_finish(struct child child)
{
    waitpid(child.id, NULL, 0);
}

static av_time scaled(const struct agent *agent, av_time time)
{
    return agent->options->is_quick ? time / QUICK_DIVISOR : time;
}

static __be64 in_millionths(double figure)
{
    return htobe64((uint64_t)(figure * MILLION));
}

static struct speed_answer answer_speed(const struct agent *agent, uint32_t slots)
{
    const uint32_t threads = slots > 0 && slots < agent->threads ? slots : agent->threads;
    const struct speed speed = measure_speed(threads, scaled(agent, SPEED_WINDOW));
    return (struct speed_answer){in_millionths(speed.core_speed), in_millionths(speed.lone_share),
                                 in_millionths(speed.cpus)};
}

static struct message carry_out(const struct agent *agent, struct link_end *end,
                                const struct message *order)
{
    const bool needs_qp = order->kind != ORDER_SPEED && order->kind != ORDER_OPEN;
    if (order->kind < ORDER_SPEED || order->kind > ORDER_CLOSE || needs_qp != (end->qp != NULL))
        die(EXIT_OWN_ERROR, "%s got an order from %s that makes no sense", agent->host,
            agent->leader_host);
    struct message answer = {.kind = order->kind};
    end->deadline = av_clock() + agent->options->timeout;
    if (order->kind == ORDER_SPEED) {
        answer.speed = answer_speed(agent, be32toh(order->slots));
    } else if (order->kind == ORDER_OPEN) {
        memcpy(end->peer_host, order->peer_host, NAME_SIZE - 1);
        make_printable(end->peer_host);
        link_end_open(end);
        answer.address = end->own;
    } else if (order->kind == ORDER_CONNECT) {
        link_end_connect(end, &order->address);
    } else if (order->kind == ORDER_PING) {
        answer.round_trip_ns = htobe64(measure_round_trip(end, scaled(agent, PING_TIME)));
    } else if (order->kind == ORDER_STREAM) {
        answer.bytes_per_second = htobe64((uint64_t)measure_bandwidth(
            end, be64toh(order->round_trip_ns), scaled(agent, STAGE_TIME)));
    } else if (order->kind == ORDER_CLOSE) {
        link_end_close(end);
    }
    return answer;
}

static void obey(const struct agent *agent, struct link_end *end, int fd,
                 const struct message *order)
{
    const struct message answer = carry_out(agent, end, order);
    /* If the leader has gone, its last words tell why. */
    if (send_message(fd, &answer) == 0 && order->kind == ORDER_ECHO)
        echo_pings(end);
}

/* The other end of the link within this host. */
static struct child start_twin(const struct agent *agent, int leader)
{
    const struct child twin = child_start();
    if (twin.id != 0)
        return twin;
    close(leader);
    struct link_end end = {.host = agent->host};
    struct message order;
    while (receive_message(twin.fd, &order, AV_NEVER) == 0)
        obey(agent, &end, twin.fd, &order);
    link_end_free(&end);
    exit(EXIT_SUCCESS);
}

static void relay(const struct agent *agent, struct child twin, int leader,
                  const struct message *order)
{
    struct message answer;
    if (send_message(twin.fd, order) < 0 ||
        receive_message(twin.fd, &answer, av_clock() + agent->options->timeout + AV_SECOND) < 0)
        die(EXIT_OWN_ERROR, "the second process on %s has ended or stopped", agent->host);
    send_message(leader, &answer);
}

static struct message next_order(const struct agent *agent, int leader)
{
    struct message order = {.kind = MESSAGE_STILL_HERE};
    while (order.kind == MESSAGE_STILL_HERE) {
        const int error =
            receive_message(leader, &order, av_clock() + agent->options->timeout + LEADER_GRACE);
        if (error)
            die(EXIT_OWN_ERROR, "%s lost the first process, on %s: %s", agent->host,
                agent->leader_host, error == -ETIMEDOUT ? "it is silent" : "it has ended");
    }
    return order;
}

int agent_serve(const struct agent *agent, int leader)
{
    struct link_end end = {.host = agent->host};
    struct child twin = {.fd = -1};
    struct message order = next_order(agent, leader);
    /* Only one process of a host gets orders. It forks while it has no threads and no device. */
    if (order.kind >= ORDER_SPEED)
        twin = start_twin(agent, leader);
    for (; order.kind != MESSAGE_DONE && order.kind != MESSAGE_FAILED;
         order = next_order(agent, leader)) {
        if (order.is_for_twin)
            relay(agent, twin, leader, &order);
        else
            obey(agent, &end, leader, &order);
    }
    if (order.kind == MESSAGE_FAILED) {
        order.reason[sizeof order.reason - 1] = '\0';
        make_printable(order.reason);
        if (agent->repeats_failure)
            remark("%s", order.reason);
        return EXIT_OWN_ERROR;
    }
    link_end_free(&end);
    if (twin.fd >= 0) {
        close(twin.fd);
        child_finish(twin);
    }
    return EXIT_SUCCESS;
}

/* The other processes' side of the meeting. */
#include "probe/meeting.h"

#include "core/system.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <anyverbs/anyverbs.h>
#include <endian.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#define ATTEMPT_TIME (3 * AV_SECOND)
#define FIRST_PAUSE (10 * AV_MILLISECOND)
#define LONGEST_PAUSE (500 * AV_MILLISECOND)

enum {
    MEETING_PORTS = 512 /* at the top of the device's range, which it comes to last */
};

struct search {
    const struct launch *launch;
    struct message hello;
    av_time deadline;
    bool has_address;
    const char *obstacle;
};

uint16_t meeting_port(const struct launch *launch, unsigned choice)
{
    if (launch->port)
        return launch->port;
    struct anyverbs_device *device = NULL;
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_describe_device(&device, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "on %s: %s", launch->name, why);
    const uint16_t last = device->last_port;
    anyverbs_free_device(device);
    return (uint16_t)(last - ((launch->token >> 32) + choice) % MEETING_PORTS);
}

/* Returns a negative errno if it fails. */
static int introduce(const struct search *search, int fd, const struct addrinfo *address)
{
    const av_time deadline = earlier(av_clock() + ATTEMPT_TIME, search->deadline + LONGEST_PAUSE);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
        return -errno;
    if (!await_event(fd, POLLOUT, deadline))
        return -ETIMEDOUT;
    struct message answer;
    int error = send_message(fd, &search->hello);
    if (!error)
        error = receive_message(fd, &answer, deadline);
    if (error)
        return error;
    if (answer.token == search->hello.token && answer.kind == MESSAGE_FAILED) {
        answer.reason[sizeof answer.reason - 1] = '\0';
        make_printable(answer.reason);
        die(EXIT_OWN_ERROR, "rank %u on %s is turned away by the first process: %s",
            search->launch->rank, search->launch->name, answer.reason);
    }
    return answer.token == search->hello.token && answer.kind == MESSAGE_WELCOME ? 0 : -EPIPE;
}

/* Returns -1 if the leader is not there. */
static int call(struct search *search, const char *host, uint16_t port)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses = NULL;
    const int status =
        getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (status != 0) {
        if (!search->has_address)
            search->obstacle = gai_strerror(status);
        return -1;
    }
    search->has_address = true;
    int found = -1;
    for (const struct addrinfo *address = addresses; address && found < 0;
         address = address->ai_next) {
        const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        const int error = fd < 0 ? -errno : introduce(search, fd, address);
        if (!error)
            found = fd;
        else if (fd >= 0)
            close(fd);
        search->obstacle = error == -EPIPE ? "something else listens there" : strerror(-error);
    }
    freeaddrinfo(addresses);
    return found;
}

static int call_everywhere(struct search *search)
{
    const struct launch *launch = search->launch;
    const unsigned choices = launch->way == MEET_BY_SLURM ? PORT_CHOICES : 1;
    int fd = -1;
    for (unsigned choice = 0; choice < choices && fd < 0; choice++)
        for (size_t i = 0;
             i < launch->leader_hosts.count && fd < 0 && av_clock() < search->deadline; i++)
            fd = call(search, launch->leader_hosts.at[i], meeting_port(launch, choice));
    return fd;
}

int join(struct launch *launch, const struct options *options, const struct hello *own)
{
    const av_time start = av_clock();
    struct search search = {.launch = launch,
                            .deadline = start + options->timeout,
                            .obstacle = "no time was left",
                            .hello = {.token = htobe64(launch->token), .kind = MESSAGE_HELLO}};
    search.hello.hello = *own;
    bool may_ask_slurm = launch->way == MEET_BY_SLURM;
    for (av_time pause = FIRST_PAUSE; av_clock() < search.deadline;
         pause = earlier(2 * pause, LONGEST_PAUSE)) {
        const int fd = call_everywhere(&search);
        if (fd >= 0)
            return fd;
        /* Only then, to spare the controller a question from every task. */
        if (may_ask_slurm && (!search.has_address || av_clock() > start + AV_SECOND)) {
            launch_add_node_address(launch);
            may_ask_slurm = false;
        }
        poll(NULL, 0, (int)(pause / AV_MILLISECOND));
    }
    die(EXIT_OWN_ERROR,
        "rank %u on %s did not reach the first process, at TCP port %u of %s, within %u s: %s",
        launch->rank, launch->name, meeting_port(launch, 0), launch->leader_hosts.at[0],
        timeout_seconds(options), search.obstacle);
}

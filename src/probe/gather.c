/* The leader's side of the meeting. Anybody may connect, so nothing waits for a caller. */
#include "probe/meeting.h"

#include "core/system.h"
#include "place/hosts.h"
#include "probe/pmix.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <endian.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    MOST_CALLERS = 256, /* that have not yet said hello; the oldest makes way */
    OTHER_DESCRIPTORS = 64,
    MOST_NAMED = 8,
};

struct caller {
    struct message message;
    size_t filled;
};

struct gathering {
    const struct launch *launch;
    struct crew crew;
    uint32_t arrived;
    size_t accepted;
    struct caller callers[MOST_CALLERS];
    struct pollfd watched[MOST_CALLERS + 1]; /* the listener is last */
};

static void make_room_for(uint32_t processes)
{
    const rlim_t needed = (rlim_t)processes + MOST_CALLERS + OTHER_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
        return;
    limit.rlim_cur = needed;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        die(EXIT_OWN_ERROR,
            "%u processes need %ju descriptors, and the limit is %ju; launch one process for each "
            "host",
            processes, (uintmax_t)needed, (uintmax_t)limit.rlim_max);
}

/* Returns a negative errno if it fails. */
static int listen_on(uint16_t port)
{
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    const struct sockaddr_in6 any6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    const struct sockaddr_in any4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET6, type, 0);
    const bool has_ipv6 = fd >= 0;
    if (has_ipv6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    else
        fd = socket(AF_INET, type, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    const int bound = has_ipv6 ? bind(fd, (const struct sockaddr *)&any6, sizeof any6)
                               : bind(fd, (const struct sockaddr *)&any4, sizeof any4);
    if (bound == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int error = errno;
    close(fd);
    return -error;
}

static int open_doors(const struct launch *launch)
{
    /* With --meet, a taken port may be that of a probe that can't be told from this one. */
    const unsigned choices = launch->port || launch->way == MEET_AS_TOLD ? 1 : PORT_CHOICES;
    uint16_t port = 0;
    int listener = -1;
    for (unsigned choice = 0; choice < choices && listener < 0; choice++) {
        port = meeting_port(launch, choice);
        listener = listen_on(port);
    }
    if (listener < 0)
        die(EXIT_OWN_ERROR,
            "%s can't listen on TCP port %u: %s; name another with --meet HOST:PORT", launch->name,
            port, strerror(-listener));

    struct anyverbs_device *device = NULL;
    anyverbs_describe_device(&device, NULL, 0);
    launch_announce(launch, device ? device->address : NULL, port);
    anyverbs_free_device(device);
    return listener;
}

static bool has_hung_up(int fd)
{
    return fd >= 0 && await_event(fd, POLLRDHUP, 0);
}

/* NULL if there is nothing against it. */
static const char *objection_to(const struct gathering *gathering, const struct message *message)
{
    const struct hello *hello = &message->hello;
    const uint32_t rank = be32toh(hello->rank);
    if (message->version != PROTOCOL_VERSION)
        return "it runs another release of anyverbs";
    if (be32toh(hello->size) != gathering->crew.size || rank >= gathering->crew.size)
        return "it counts another number of processes";
    if (hello->name[NAME_SIZE - 1] != '\0' || !is_host_name(hello->name) ||
        hello->boot_id[BOOT_ID_SIZE - 1] != '\0' || hello->cores == 0 ||
        be32toh(hello->cores) > MOST_SLOTS || be32toh(hello->allotted_cpus) > MOST_SLOTS)
        return "it can't read the hello";
    const struct member *earlier_one = &gathering->crew.members[rank];
    if (earlier_one->hello.name[0] != '\0' && !has_hung_up(earlier_one->fd))
        return "another process has the same rank";
    return NULL;
}

/* False if the caller is turned away. */
static bool admit(struct gathering *gathering, int fd, const struct message *message)
{
    if (message->token != htobe64(gathering->launch->token) || message->kind != MESSAGE_HELLO)
        return false;
    const char *objection = objection_to(gathering, message);
    struct message answer = {.token = message->token,
                             .kind = objection ? MESSAGE_FAILED : MESSAGE_WELCOME};
    snprintf(answer.reason, sizeof answer.reason, "%s", objection ? objection : "");
    if (send_message(fd, &answer) < 0 || objection)
        return false;
    struct member *member = &gathering->crew.members[be32toh(message->hello.rank)];
    if (member->fd >= 0)
        close(member->fd);
    else
        gathering->arrived++;
    *member = (struct member){.fd = fd, .hello = message->hello};
    return true;
}

static void hear_caller(struct gathering *gathering, size_t index)
{
    struct caller *caller = &gathering->callers[index];
    const int fd = gathering->watched[index].fd;
    const int error = receive_part(fd, &caller->message, &caller->filled);
    if (error == -EAGAIN)
        return;
    if (error || !admit(gathering, fd, &caller->message))
        close(fd);
    gathering->watched[index].fd = -1;
}

static void take_caller(struct gathering *gathering)
{
    const int fd = accept4(gathering->watched[MOST_CALLERS].fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    const size_t index = gathering->accepted++ % MOST_CALLERS;
    if (gathering->watched[index].fd >= 0)
        close(gathering->watched[index].fd);
    gathering->watched[index].fd = fd;
    gathering->callers[index].filled = 0;
}

struct listing {
    char text[200];
    size_t count;
};

static void list_one(struct listing *listing, const char *word)
{
    const size_t length = strlen(listing->text);
    if (listing->count <= MOST_NAMED)
        snprintf(listing->text + length, sizeof listing->text - length, "%s%s", length ? ", " : "",
                 listing->count < MOST_NAMED ? word : "...");
    listing->count++;
}

static bool has_come_from(const struct crew *crew, const char *host)
{
    for (uint32_t rank = 0; rank < crew->size; rank++)
        if (strcmp(crew->members[rank].hello.name, host) == 0)
            return true;
    return false;
}

static noreturn void name_the_absent(const struct gathering *gathering, unsigned seconds)
{
    const struct crew *crew = &gathering->crew;
    const struct names *all_hosts = &gathering->launch->all_hosts;
    struct listing ranks = {0};
    struct listing hosts = {0};
    for (uint32_t rank = 0; rank < crew->size; rank++) {
        char number[16];
        snprintf(number, sizeof number, "%u", rank);
        if (crew->members[rank].hello.name[0] == '\0')
            list_one(&ranks, number);
    }
    for (size_t i = 0; i < all_hosts->count && hosts.count <= MOST_NAMED; i++)
        if (!has_come_from(crew, all_hosts->at[i]))
            list_one(&hosts, all_hosts->at[i]);
    pmix_close();
    crew_fail(crew, "%s %s of %u did not reach %s within %u s%s%s",
              ranks.count == 1 ? "rank" : "ranks", ranks.text, crew->size, gathering->launch->name,
              seconds, hosts.count ? "; no process came from " : "", hosts.text);
}

struct crew gather(const struct launch *launch, const struct options *options,
                   const struct hello *own)
{
    make_room_for(launch->size);
    struct gathering *gathering = allocate(1, sizeof *gathering);
    gathering->launch = launch;
    gathering->crew = crew_make(launch->size, options->timeout);
    gathering->crew.members[launch->rank].hello = *own;
    gathering->arrived = 1;
    struct pollfd *watched = gathering->watched;
    for (size_t i = 0; i <= MOST_CALLERS; i++)
        watched[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (launch->size > 1)
        watched[MOST_CALLERS].fd = open_doors(launch);

    const av_time deadline = av_clock() + options->timeout;
    while (gathering->arrived < launch->size) {
        if (av_clock() >= deadline)
            name_the_absent(gathering, timeout_seconds(options));
        if (poll(watched, MOST_CALLERS + 1, milliseconds_until(deadline)) <= 0)
            continue;
        for (size_t i = 0; i < MOST_CALLERS; i++)
            if (watched[i].revents)
                hear_caller(gathering, i);
        if (watched[MOST_CALLERS].revents)
            take_caller(gathering);
    }
    for (size_t i = 0; i <= MOST_CALLERS; i++)
        if (watched[i].fd >= 0)
            close(watched[i].fd);
    pmix_close();
    const struct crew crew = gathering->crew;
    free(gathering);
    return crew;
}

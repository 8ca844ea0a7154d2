#include "control/server.h"

#include "base/process.h"
#include "control/channel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

enum {
    OPENING_LIMIT_S = 5,
    BACKLOG = 16,
};

struct call {
    int fd;
    work_function *work;
};

static int try_to_listen(union address address, uint16_t port)
{
    address = address_with_port(address, port);
    const int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (address_is_v6(&address))
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &address.any, address_size(&address)) < 0 || listen(fd, BACKLOG) < 0)
        die("can't listen on %s, port %u: %s", address_format(&address).text, port,
            strerror(errno));
    return fd;
}

static int open_listener(const char *text, uint16_t port)
{
    union address address = {.v6.sin6_family = AF_INET6};
    if (text && !address_parse(text, &address))
        die("bad --listen '%s': use an IPv4 or IPv6 address of this host", text);
    int fd = try_to_listen(address, port);
    if (fd < 0 && !text)
        fd = try_to_listen((union address){.v4.sin_family = AF_INET}, port);
    if (fd < 0)
        die("can't open a socket: %s", strerror(errno));
    return fd;
}

/* The worker leads its team of one here, but is rank 1 of the client's. */
static void take_call(struct worker *worker, const void *context)
{
    const struct call *call = context;
    worker->rank = 1;
    worker->channel = call->fd;
    worker->peer = peer_address_of(call->fd);
    worker->distrusts_address = true;
    alarm(OPENING_LIMIT_S);
    job_receive(call->fd, &worker->job);
    alarm(worker->job.time_limit_s);

    const union address own = own_address_of(call->fd);
    struct reason why;
    if (!host_at(&own, &worker->host, &why))
        fail_case("%s", why.text);
    if (worker->job.pattern == GREETING) {
        notify("serving %s", address_format(&worker->peer).text);
        meet(call->fd);
        succeed();
    }
    settle_in(worker);
    call->work(worker);
    /* The client may still need our answers, until it hangs up. */
    recv(call->fd, &(char){0}, 1, 0);
    succeed();
}

static void answer(const struct call *call)
{
    const union address client = peer_address_of(call->fd);
    const struct outcome outcome = run_team(&(struct team){
        .job = &(struct job){.time_limit_s = OPENING_LIMIT_S + MAX_TIME_LIMIT_S},
        .size = 1,
        .hosts = &(struct host){.namespace_fd = -1},
        .host_count = 1,
        .prepare = take_call,
        .context = call,
    });
    if (outcome.status >= STATUS_FAILED)
        notify("a case for %s failed: %s", address_format(&client).text, outcome.why.text);
}

void serve(const char *address, uint16_t port, work_function *work)
{
    const int listener = open_listener(address, port);
    const union address own = own_address_of(listener);
    notify("listening on %s, port %u; Ctrl-C ends it",
           address ? address_format(&own).text : "every address", address_port(&own));
    while (!interruption()) {
        if (!await_event(listener, 3600 * SECOND))
            continue;
        const struct call call = {accept4(listener, NULL, NULL, SOCK_CLOEXEC), work};
        if (call.fd < 0)
            continue;
        answer(&call);
        close(call.fd);
    }
    close(listener);
}

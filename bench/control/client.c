#include "control/client.h"

#include "base/process.h"
#include "control/channel.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

/* The server takes only a GID that is the address we call from, so call from the device's. */
static void use_address_of_device(struct host *host)
{
    struct anyverbs_device *device;
    union address address;
    if (anyverbs_describe_device(&device, NULL, 0) < 0)
        return;
    if (address_parse(device->address, &address) &&
        address.any.sa_family == host->address.any.sa_family) {
        if (address_is_v6(&address) && IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr))
            address.v6.sin6_scope_id = if_nametoindex(host->interface);
        host->address = address;
    }
    anyverbs_free_device(device);
}

static void call_server(struct worker *worker, const void *context)
{
    const struct server *server = context;
    struct reason why;
    if (!host_enter(&worker->host, &why))
        fail_case("%s", why.text);
    use_address_of_device(&worker->host);
    if (worker->job.pattern != GREETING)
        job_apply(&worker->job);

    const union address *own = &worker->host.address;
    const int fd = must(socket(own->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    must(bind(fd, &own->any, address_size(own)), "bind to this host's address");
    must(connect(fd, &server->address.any, address_size(&server->address)), "reach the server");
    worker->channel = fd;
    worker->peer = server->address;
    job_send(fd, &worker->job);
}

struct outcome run_with_server(const struct server *server, work_function *work,
                               const struct job *job)
{
    return run_team(&(struct team){.work = work,
                                   .job = job,
                                   .size = 1,
                                   .hosts = &server->own_host,
                                   .host_count = 1,
                                   .prepare = call_server,
                                   .context = server});
}

static bool face(struct server *server, struct reason *why)
{
    const int fd = socket(server->address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return explain(why, "%s", strerror(errno));
    /* This only asks for the route. */
    const int error =
        connect(fd, &server->address.any, address_size(&server->address)) < 0 ? errno : 0;
    const union address own = own_address_of(fd);
    close(fd);
    return error ? explain(why, "%s", strerror(error)) : host_at(&own, &server->own_host, why);
}

static void greet(struct worker *worker)
{
    meet(worker->channel);
}

static bool answers(struct server *server, const struct job *defaults, struct reason *why)
{
    if (!face(server, why))
        return false;
    struct job job = *defaults;
    job.pattern = GREETING;
    const struct outcome outcome = run_with_server(server, greet, &job);
    obey_interruption();
    *why = outcome.why;
    return outcome.status == STATUS_OK;
}

struct server find_server(const char *name, uint16_t port, const struct job *defaults)
{
    const char *version = device_option("ip-version");
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM};
    if (strcmp(version, "4") == 0 || strcmp(version, "6") == 0)
        wanted.ai_family = version[0] == '4' ? AF_INET : AF_INET6;
    struct addrinfo *found;
    const int error = getaddrinfo(name, NULL, &wanted, &found);
    if (error)
        die("can't find the host '%s': %s", name, gai_strerror(error));

    struct server server = {0};
    struct reason why = {""};
    bool is_found = false;
    for (const struct addrinfo *next = found; next && !is_found; next = next->ai_next) {
        memcpy(&server.address, next->ai_addr, LESSER(next->ai_addrlen, sizeof server.address));
        server.address = address_with_port(server.address, port);
        is_found = answers(&server, defaults, &why);
    }
    freeaddrinfo(found);
    if (!is_found)
        die("can't work with `anyverbs bench --serve` at %s, port %u: %s", name, port, why.text);
    return server;
}

#include "verbs/backends.h"

#include "core/text.h"

#include <errno.h>

/* In the order in which `auto` tries them. */
static const struct av_backend *const backends[] = {&av_backend_tcp, &av_backend_raw};
static const char *const reserved_names[] = {"udp", "shm", "roce", "rdma"};

enum {
    BACKEND_COUNT = sizeof backends / sizeof backends[0],
    RESERVED_COUNT = sizeof reserved_names / sizeof reserved_names[0],
};

const struct av_backend *av_backend_at(size_t index)
{
    return index < BACKEND_COUNT ? backends[index] : NULL;
}

static int choose_automatically(const struct av_host *host, const struct av_backend **backend,
                                struct av_reason *why)
{
    struct av_reason causes = {"no backend works here"};
    for (size_t i = 0; i < BACKEND_COUNT; i++) {
        if (!backends[i]->automatic)
            continue;
        struct av_reason cause;
        if (backends[i]->probe(host, &cause) == 0) {
            *backend = backends[i];
            return 0;
        }
        av_reason_append(&causes, "; %s: %s", backends[i]->name, cause.text);
    }
    return av_fail(why, ENODEV, "%s", causes.text);
}

static int no_such_backend(const char *name, struct av_reason *why)
{
    int status = av_fail(why, EINVAL, "unknown backend '%.100s'", name);
    for (size_t i = 0; i < RESERVED_COUNT; i++) {
        if (strcmp(name, reserved_names[i]) == 0)
            status = av_fail(why, EOPNOTSUPP, "the %s backend is not in this release", name);
    }
    av_reason_append(why, "; use auto");
    for (size_t i = 0; i < BACKEND_COUNT; i++)
        av_reason_append(why, "%s%s", i + 1 < BACKEND_COUNT ? ", " : " or ", backends[i]->name);
    return status;
}

int av_choose_backend(const char *name, const struct av_host *host,
                      const struct av_backend **backend, struct av_reason *why)
{
    if (strcmp(name, "auto") == 0)
        return choose_automatically(host, backend, why);
    for (size_t i = 0; i < BACKEND_COUNT; i++) {
        if (strcmp(name, backends[i]->name) != 0)
            continue;
        const int status = backends[i]->probe(host, why);
        if (status == 0)
            *backend = backends[i];
        return status;
    }
    return no_such_backend(name, why);
}

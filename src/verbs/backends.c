#include "verbs/backends.h"

#include "backend_rdma/rdma.h"
#include "core/system.h"
#include "core/text.h"
#include "seal/key_file.h"

#include <errno.h>

static const struct av_backend *const backends[] = {&av_backend_shm,  &av_backend_udp,
                                                    &av_backend_tcp,  &av_backend_raw,
                                                    &av_backend_roce, &av_backend_rdma};
/* Fastest first. raw bypasses the host's firewall, and so is used only when named. */
static const struct av_backends automatic = {{&av_backend_shm, &av_backend_udp, &av_backend_tcp},
                                             3};

enum {
    BACKEND_COUNT = sizeof backends / sizeof backends[0]
};

const struct av_backend *av_backend_at(size_t index)
{
    return index < BACKEND_COUNT ? backends[index] : NULL;
}

const struct av_backend *av_backend_named(const char *name)
{
    for (size_t i = 0; i < BACKEND_COUNT; i++)
        if (strcmp(name, backends[i]->name) == 0)
            return backends[i];
    return NULL;
}

static int choose_automatically(const struct av_host *host, struct av_backends *chosen,
                                struct av_reason *why)
{
    struct av_reason causes = {"no backend works here"};
    struct av_backends working = {0};
    for (size_t i = 0; i < automatic.count; i++) {
        struct av_reason cause;
        const int error = automatic.at[i]->probe(host, &cause);
        /* A shortage passes, and the choice would stay. */
        if (av_is_shortage(-error))
            return av_fail(why, -error, "%s", cause.text);
        if (!error)
            working.at[working.count++] = automatic.at[i];
        else
            av_reason_append(&causes, "; %s: %s", automatic.at[i]->name, cause.text);
    }
    if (working.count == 0)
        return av_fail(why, ENODEV, "%s", causes.text);
    *chosen = working;
    return 0;
}

static int no_such_backend(const char *name, struct av_reason *why)
{
    const int status = av_fail(why, EINVAL, "unknown backend '%.100s'", name);
    av_reason_append(why, "; use auto");
    for (size_t i = 0; i < BACKEND_COUNT; i++)
        av_reason_append(why, "%s%s", i + 1 < BACKEND_COUNT ? ", " : " or ", backends[i]->name);
    return status;
}

int av_choose_backends(const char *name, const struct av_host *host, struct av_backends *chosen,
                       struct av_reason *why)
{
    if (strcmp(name, "auto") == 0)
        return choose_automatically(host, chosen, why);
    const struct av_backend *backend = av_backend_named(name);
    if (!backend)
        return no_such_backend(name, why);
    if (backend == &av_backend_rdma)
        return av_fail(why, ENODEV, "there is no software device under --backend rdma");
    if (backend->packets && av_key_file_forbid(backend->name, why) != 0)
        return -EINVAL;
    const int status = backend->probe(host, why);
    if (status == 0)
        *chosen = (struct av_backends){{backend}, 1};
    return status;
}

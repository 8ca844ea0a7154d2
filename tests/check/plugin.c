/* Opened with RTLD_DEEPBIND, so the loader binds it to the system's libibverbs. */
#include <infiniband/verbs.h>

struct ibv_pd *make_domain(struct ibv_context *context);

struct ibv_pd *make_domain(struct ibv_context *context)
{
    return ibv_alloc_pd(context);
}

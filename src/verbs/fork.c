/* Fork protection. An adapter needs it because it holds physical pages, which copy-on-write takes
 * from the parent. We use virtual addresses, so there is nothing to protect. */
#include "verbs/private_abi.h"

int ibv_fork_init(void)
{
    return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}

int ibv_dontfork_range(void *base, size_t size)
{
    (void)base;
    (void)size;
    return 0;
}

int ibv_dofork_range(void *base, size_t size)
{
    (void)base;
    (void)size;
    return 0;
}

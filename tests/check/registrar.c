/* A library that registers its caller's memory, as a cache of registrations does. */
#include "registrar.h"

#include <stdlib.h>

struct ibv_mr *registrar_register(struct ibv_pd *pd, void *bytes, size_t length)
{
    return ibv_reg_mr(pd, bytes, length, IBV_ACCESS_LOCAL_WRITE);
}

void registrar_free(void *block)
{
    free(block);
}

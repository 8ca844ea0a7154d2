/* Preloaded, it slows a program that sleeps on its CQ while the file `brake` exists. So a run lasts
 * until the test has moved it, however slow the machine. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <unistd.h>

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    int (*real)(struct ibv_comp_channel *, struct ibv_cq **, void **) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "ibv_get_cq_event");
    if (access("brake", F_OK) == 0)
        usleep(500000);
    return real(channel, cq, cq_context);
}

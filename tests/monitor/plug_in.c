/* With -DPLUG_IN, a plug-in that polls once. Otherwise, a program whose thread loads it, calls it,
 * unloads it, and ends. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <pthread.h>

#ifdef PLUG_IN
int poll_once(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = ibv_open_device(devices[0]);
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_wc wc;
    ibv_free_device_list(devices);
    return ibv_poll_cq(cq, 1, &wc) || ibv_destroy_cq(cq) || ibv_close_device(context);
}
#else
static void *use_plug_in(void *path)
{
    void *plug_in = dlopen(path, RTLD_NOW);
    int (*poll_once)(void) = plug_in ? (int (*)(void))dlsym(plug_in, "poll_once") : NULL;
    return poll_once && poll_once() == 0 && dlclose(plug_in) == 0 ? path : NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    void *result = NULL;
    return argc < 2 || pthread_create(&thread, NULL, use_plug_in, argv[1]) != 0 ||
           pthread_join(thread, &result) != 0 || !result;
}
#endif

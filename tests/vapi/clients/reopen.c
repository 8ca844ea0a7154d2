/* What PVFS2 does once it has become a daemon. */
#include <dlfcn.h>

int main(void)
{
    void *library = dlopen("libmosal.so", RTLD_LAZY);

    if (!library)
        return 1;

    int (*close_driver)(void) = (int (*)(void))dlsym(library, "mosal_ioctl_close");
    int (*open_driver)(void) = (int (*)(void))dlsym(library, "mosal_ioctl_open");
    return !close_driver || !open_driver || close_driver() || open_driver();
}

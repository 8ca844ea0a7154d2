/* Reaches MPI as interpreters do: mock_loader LIBRARY [STUBS]. It calls the library's `main`, or
 * else its MPI. The stubs are loaded first. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static int call(void *library, const char *name, int argument)
{
    int (*function)(int, void *) = (int (*)(int, void *))dlsym(library, name);
    return function ? function(argument, NULL) : 1;
}

int main(int argc, char **argv)
{
    if (dlsym(RTLD_DEFAULT, "MPI_Init"))
        return puts("there is an MPI_Init before any MPI");
    void *stubs = argc > 2 ? dlopen(argv[2], RTLD_LAZY | RTLD_LOCAL) : NULL;
    const int *rank = stubs ? dlsym(stubs, "MPI_Rank") : NULL;
    if (argc > 2 && (!rank || *rank != 7))
        return puts("the stubs' variable is not found");
    void *library = argc > 1 ? dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (!library)
        return puts("there is no library");
    if (dlsym(library, "main"))
        return call(library, "main", 0);
    int failures = call(library, "MPI_Init", 0);
    usleep(20 * 1000);
    for (int i = 0; i < 3; i++)
        failures += call(library, "MPI_Barrier", 20);
    return failures + call(library, "MPI_Finalize", 0);
}

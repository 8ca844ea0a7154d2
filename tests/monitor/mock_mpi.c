#include "mock_mpi.h"

#include <stddef.h>
#include <unistd.h>

#define WITH_PROFILING_NAME(name) extern __typeof__(name) P##name __attribute__((alias(#name)))

int MPI_Init(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter): it is MPI's */
{
    (void)argc, (void)argv;
    return 0;
}
WITH_PROFILING_NAME(MPI_Init);

int MPI_Finalize(void)
{
    return 0;
}
WITH_PROFILING_NAME(MPI_Finalize);

int MPI_Probe(void)
{
    return 0;
}
WITH_PROFILING_NAME(MPI_Probe);

int MPI_Barrier(int milliseconds)
{
    return usleep((useconds_t)milliseconds * 1000) + MPI_Probe();
}
WITH_PROFILING_NAME(MPI_Barrier);

long MPI_Rget_accumulate(int a, long b, int c, long d, int e, long f, int g, long h, int i, long j,
                         int k, long l, int m)
{
    const long digits[] = {a, b, c, d, e, f, g, h, i, j, k, l, m};
    long number = 0;
    for (size_t at = 0; at < sizeof digits / sizeof digits[0]; at++)
        number = number * 10 + digits[at];
    return number;
}
WITH_PROFILING_NAME(MPI_Rget_accumulate);

int MPI_Comm_call_errhandler(void (*handler)(void))
{
    handler();
    return 0;
}
WITH_PROFILING_NAME(MPI_Comm_call_errhandler);

double MPI_Wtime(void)
{
    return 0.5;
}
WITH_PROFILING_NAME(MPI_Wtime);

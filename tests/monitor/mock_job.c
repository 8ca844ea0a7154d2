/* Three calls that are timed, 60 ms inside them, and 20 ms outside. With -DTOOL, it is a profiling
 * tool too. With -DESCAPE, it leaves a further call by longjmp. */
#include "mock_mpi.h"

#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

#ifdef TOOL
int MPI_Barrier(int milliseconds)
{
    puts("the tool has seen it");
    return PMPI_Barrier(milliseconds);
}
#endif

#ifdef ESCAPE
static jmp_buf outside;

static void escape(void)
{
    longjmp(outside, 1);
}
#endif

int main(void)
{
    int (*volatile barrier)(int) = MPI_Barrier;
    int failures = MPI_Init(NULL, NULL);
    usleep(20 * 1000);
#ifdef ESCAPE
    if (setjmp(outside) == 0)
        return 1 + MPI_Comm_call_errhandler(escape);
#endif
    failures += MPI_Barrier(30) + barrier(30);
    failures += MPI_Rget_accumulate(1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3) != 1234567890123;
    failures += MPI_Wtime() != 0.5;
    return failures + MPI_Finalize();
}

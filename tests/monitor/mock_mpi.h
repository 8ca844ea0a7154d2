/* As much of MPI as shows whether its calls are wrapped, and come through whole. */
#ifndef TEST_MONITOR_MOCK_MPI_H
#define TEST_MONITOR_MOCK_MPI_H

int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);
/* Sleeps for that many milliseconds, and on the way calls MPI_Probe. */
int MPI_Barrier(int milliseconds);
int PMPI_Barrier(int milliseconds);
int MPI_Probe(void);
/* MPI's longest list. Returns the digits as one number. */
long MPI_Rget_accumulate(int a, long b, int c, long d, int e, long f, int g, long h, int i, long j,
                         int k, long l, int m);
int MPI_Comm_call_errhandler(void (*handler)(void));
double MPI_Wtime(void);

#endif

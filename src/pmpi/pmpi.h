/* Timing and tracing a program's MPI calls through MPI's profiling interface.
 *
 * No MPI_ name is exported, so a program without MPI sees nothing of this. Where an object calls
 * MPI_X or PMPI_X, its binding is pointed at a wrapper. Fortran's bindings and other tools call
 * PMPI_X, and so are covered. Every argument of MPI's C functions is an integer or a pointer, so
 * one kind of wrapper serves all functions, and every implementation of MPI. */
#ifndef AV_PMPI_PMPI_H
#define AV_PMPI_PMPI_H

#include <stdbool.h>

/* The calling conventions that are known to allow that. */
#if defined(__x86_64__) || defined(__aarch64__)
#define AV_HAS_PMPI 1
#else
#define AV_HAS_PMPI 0
#endif

/* binding.c. Quick if nothing has been loaded since the last time. */
void av_pmpi_bind_new_objects(void);
bool av_pmpi_is_timed(const char *name);
/* For what dlsym has found under such a name. NULL unless that is a function of an MPI. */
void *av_pmpi_wrapper_of_symbol(const char *name, void *address);

/* wrappers.c. For a name that is timed. Returns `function` itself where there is no room. */
void *av_pmpi_wrapper_of(const char *name, void *function);

#endif

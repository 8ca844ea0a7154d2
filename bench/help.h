#ifndef BENCH_HELP_H
#define BENCH_HELP_H

#include <stdbool.h>
#include <stdnoreturn.h>

noreturn void show_help(void);

/* Whether the benchmark refuses this option of the library. */
bool is_only_for_programs(const char *option);

#endif

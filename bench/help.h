#ifndef BENCH_HELP_H
#define BENCH_HELP_H

#include <stdnoreturn.h>

noreturn void show_help(void);

#endif

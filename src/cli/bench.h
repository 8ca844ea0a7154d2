/* `anyverbs bench`, which is a program of its own. */
#ifndef AV_CLI_BENCH_H
#define AV_CLI_BENCH_H

#include <stdnoreturn.h>

/* NULL ends `words`. */
noreturn void become_bench(char **words);

#endif

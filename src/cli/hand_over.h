/* The commands that are programs of their own. NULL ends `words`. */
#ifndef AV_CLI_HAND_OVER_H
#define AV_CLI_HAND_OVER_H

#include <stdnoreturn.h>

noreturn void become_bench(char **words);
noreturn void become_top(char **words);
noreturn void become_report(char **words);
noreturn void become_graph(char **words);
noreturn void become_place(char **words);
noreturn void become_probe(char **words);
noreturn void become_agent(char **words);
noreturn void become_sched(char **words);

#endif

/* The commands of the program behind `anyverbs graph` and `anyverbs place`. */
#ifndef AV_PLACE_COMMANDS_H
#define AV_PLACE_COMMANDS_H

#include "tool/usage.h"

/* Both commands choose traces by --run and --partial. */
#define RUN_HELP "which run to use, from 1 for the oldest, or `all` as one (default: the latest)"
#define PARTIAL_HELP "use what there is of traces that are cut off"

/* NULL ends the words. */
void execute_graph(char **words);
void execute_place(char **words);

/* The two forms of `place`. */
void place_ranks(const struct command_line *line);
void place_tasks(const struct command_line *line);

#endif

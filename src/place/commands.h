/* The commands of the program behind `anyverbs graph` and `anyverbs place`. */
#ifndef AV_PLACE_COMMANDS_H
#define AV_PLACE_COMMANDS_H

#include "tool/usage.h"

/* NULL ends the words. */
void execute_graph(char **words);
void execute_place(char **words);

/* The two forms of `place`. */
void place_ranks(const struct command_line *line);
void place_tasks(const struct command_line *line);

#endif

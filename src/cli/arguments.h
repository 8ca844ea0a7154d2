/* Reading the command line. Both calls exit on --help, --version or an error. */
#ifndef AV_CLI_ARGUMENTS_H
#define AV_CLI_ARGUMENTS_H

#include "cli/commands.h"

const struct command *parse_command(const char *word);

/* Puts each of the device's options into its variable. NULL ends `words`. */
struct arguments parse_arguments(const struct command *command, char **words);

#endif

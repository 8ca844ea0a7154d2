/* --help and --version. */
#ifndef AV_CLI_HELP_H
#define AV_CLI_HELP_H

#include "cli/commands.h"

#include <stdnoreturn.h>

/* NULL asks for the overview. */
noreturn void show_help(const struct command *command);
noreturn void show_version(void);

#endif

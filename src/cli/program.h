/* Finding a program as a shell would, and becoming it. */
#ifndef AV_CLI_PROGRAM_H
#define AV_CLI_PROGRAM_H

#include <stdbool.h>
#include <stdnoreturn.h>

/* Whether the name leads to a file that may be run. */
bool is_program(const char *name);

/* Dies if the program can't be run, or would run without the device. */
noreturn void become_program(char **words);

#endif

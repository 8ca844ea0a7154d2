/* Finding a program as a shell would, and becoming it. */
#ifndef AV_CLI_PROGRAM_H
#define AV_CLI_PROGRAM_H

#include <stdnoreturn.h>

/* Dies if the program can't be run, or would run without the device. */
noreturn void become_program(char **words);

#endif

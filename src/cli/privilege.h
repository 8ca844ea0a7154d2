/* The rights that a program will have, which can be fewer than this command's. */
#ifndef AV_CLI_PRIVILEGE_H
#define AV_CLI_PRIVILEGE_H

#include <anyverbs/anyverbs.h>

/* anyverbs_probe_backend, with only those capabilities that survive an exec. */
int probe_as_program(const char *backend, const char **chosen, char why[ANYVERBS_REASON_SIZE]);

#endif

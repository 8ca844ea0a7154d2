/* The variables that give a program the device. Every call dies on an error. */
#ifndef AV_CLI_ENVIRONMENT_H
#define AV_CLI_ENVIRONMENT_H

void set_variable(const char *name, const char *value);

/* Checks the ANYVERBS_* variables, and makes their paths hold in any folder. */
void settle_options(void);

/* Keeps what the user had. Doing it twice changes nothing. */
void add_library_to_environment(void);

/* Prints all of the above for a POSIX shell. */
void print_exports(void);

#endif

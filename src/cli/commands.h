/* The subcommands. */
#ifndef AV_CLI_COMMANDS_H
#define AV_CLI_COMMANDS_H

#include <stdbool.h>
#include <stddef.h>

/* What the command line holds beside the device's options. */
struct arguments {
    bool has_switch;
    char **program; /* the program and its arguments; NULL ends them */
};

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *details;
    const char *switch_name; /* an option of its own that takes no value, or NULL */
    const char *switch_help;
    bool takes_program;
    void (*execute)(const struct arguments *arguments);
    /* In place of `execute`: another program reads the words, and gives the help too. */
    void (*hand_over)(char **words);
};

/* NULL past the last command. */
const struct command *command_at(size_t index);

#endif

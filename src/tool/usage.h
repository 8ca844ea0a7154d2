/* The command lines of the programs that `anyverbs` hands over to. */
#ifndef AV_TOOL_USAGE_H
#define AV_TOOL_USAGE_H

#include <stddef.h>
#include <stdint.h>

enum {
    MOST_OPTIONS = 24
};

struct option_usage {
    const char *name;
    const char *value_name; /* NULL if it takes none */
    const char *help;
};

struct usage {
    const char *name;
    const char *operands;
    const char *details;
    const struct option_usage *options; /* one with no name ends them */
};

struct command_line {
    const struct usage *usage;
    const char *values[MOST_OPTIONS];
    char **operands;
    size_t operand_count;
};

/* NULL ends the words, which it reorders. Exits on --help, --version and mistakes. */
struct command_line read_command_line(const struct usage *usage, char **words);

/* The last value given; "" for an option that takes none, and NULL for one that is absent. */
const char *option_value(const struct command_line *line, const char *name);

/* Dies if there are more than `most`. */
void limit_operands(const struct command_line *line, size_t most);

/* Dies, naming `source`, unless the text is a decimal number in the range. */
uint32_t read_whole_number(const char *source, const char *text, uint32_t least, uint32_t most);

struct host_and_port {
    char *host;
    uint16_t port; /* 0 if not given */
};

/* An IPv6 address needs brackets only before a port. Dies, naming the option, on a mistake. */
struct host_and_port read_host_and_port(const char *option, const char *text);

/* The value of --run. */
size_t read_run_number(const char *value);

#endif

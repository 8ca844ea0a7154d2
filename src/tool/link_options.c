#include "tool/link_options.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = {
    "backend",       "interface",      "ip-version",  "hosts-file", "progress",
    "fragment-size", "fragment-order", "single-copy", "patience",   "port-base",
    "key-file",      "wait",           "log",         "job",
};

_Static_assert(COUNT(names) == LINK_OPTION_COUNT, "count them again");

void list_link_options(struct option_usage list[static LINK_OPTION_COUNT])
{
    size_t count = 0;
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        const struct anyverbs_option *option = anyverbs_option_at(i);
        for (size_t j = 0; j < COUNT(names); j++)
            if (strcmp(option->name, names[j]) == 0)
                list[count++] =
                    (struct option_usage){option->name, option->value_name, option->help};
    }
}

void set_link_options(const struct command_line *line)
{
    char why[ANYVERBS_REASON_SIZE];
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        const struct anyverbs_option *option = anyverbs_option_at(i);
        const char *value = option_value(line, option->name);
        if (value && anyverbs_check_option(option->name, value, why, sizeof why) < 0)
            die(EXIT_OWN_ERROR, "%s", why);
        if (value && setenv(option->variable, value, 1) < 0)
            die(EXIT_OWN_ERROR, "can't set %s: %s", option->variable, strerror(errno));
    }
    if (anyverbs_check_environment(why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
}

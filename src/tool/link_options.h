/* The device's options that bear on a link, for programs that talk through it; they need the
 * library. The other options work through their variables. */
#ifndef AV_TOOL_LINK_OPTIONS_H
#define AV_TOOL_LINK_OPTIONS_H

#include "tool/usage.h"

enum {
    LINK_OPTION_COUNT = 14
};

void list_link_options(struct option_usage list[static LINK_OPTION_COUNT]);
/* Puts those that are given into their variables. Dies on a mistake in any variable. */
void set_link_options(const struct command_line *line);

#endif

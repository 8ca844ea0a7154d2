/* The command lines of `anyverbs top` and `anyverbs report`. */
#ifndef AV_REPORT_OPTIONS_H
#define AV_REPORT_OPTIONS_H

#include "core/timer.h"

#include <stdbool.h>
#include <stddef.h>

enum tool {
    TOOL_TOP,
    TOOL_REPORT,
};

struct options {
    bool is_once;
    bool wants_json;
    bool wants_prometheus;
    av_time interval; /* 0 if none is given */
    const char *html_path;
    size_t run; /* 0 if none is given */
    char **paths;
    size_t path_count;
};

/* NULL ends the words, which it reorders. Exits on --help, --version and mistakes. */
struct options read_options(enum tool tool, char **words);

#endif

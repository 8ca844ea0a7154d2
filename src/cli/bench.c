#include "cli/bench.h"

#include "cli/prefix.h"
#include "cli/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void become_bench(char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    char **line = calloc(count + 2, sizeof *line);
    if (!line)
        die(EXIT_OWN_ERROR, "out of memory");
    line[0] = path_in_prefix("lib/anyverbs/anyverbs-bench");
    memcpy(line + 1, words, count * sizeof *line);
    execv(line[0], line);
    die(EXIT_OWN_ERROR, "can't run %s: %s", line[0], strerror(errno));
}

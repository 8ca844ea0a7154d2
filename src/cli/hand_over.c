#include "cli/hand_over.h"

#include "cli/prefix.h"
#include "tool/ending.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `command` goes before the words, unless it is NULL. */
static noreturn void become(const char *program, char *command, char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    char **line = calloc(count + 3, sizeof *line);
    if (!line)
        die(EXIT_OWN_ERROR, "out of memory");
    line[0] = path_in_prefix(program);
    line[1] = command;
    memcpy(line + (command ? 2 : 1), words, count * sizeof *line);
    execv(line[0], line);
    die(EXIT_OWN_ERROR, "can't run %s: %s", line[0], strerror(errno));
}

/* Where a library is missing, the build leaves its program out. */
struct optional_program {
    bool is_built;
    const char *path;
    const char *needs;
};

static const struct optional_program reporter = {
    HAS_REPORT_PROGRAM, "lib/anyverbs/anyverbs-report",
    "libncurses-dev and libjansson-dev (Fedora: ncurses-devel and jansson-devel)"};
static const struct optional_program placer = {
    HAS_PLACE_PROGRAM, "lib/anyverbs/anyverbs-place",
    "libjansson-dev and libscotch-dev (Fedora: jansson-devel and scotch-devel)"};
static const struct optional_program scheduler = {
    HAS_SCHED_PROGRAM, "lib/anyverbs/anyverbs-sched",
    "libjansson-dev, librdmacm-dev and zlib1g-dev (Fedora: jansson-devel, rdma-core-devel and "
    "zlib-devel)"};

static noreturn void become_optional(const struct optional_program *program, char *command,
                                     char **words)
{
    if (!program->is_built)
        die(EXIT_OWN_ERROR,
            "this build has no `anyverbs %s`; install %s, and run cmake and the build again",
            command, program->needs);
    become(program->path, command, words);
}

void become_bench(char **words)
{
    become("lib/anyverbs/anyverbs-bench", NULL, words);
}

void become_top(char **words)
{
    become_optional(&reporter, (char[]){"top"}, words);
}

void become_report(char **words)
{
    become_optional(&reporter, (char[]){"report"}, words);
}

void become_graph(char **words)
{
    become_optional(&placer, (char[]){"graph"}, words);
}

void become_place(char **words)
{
    become_optional(&placer, (char[]){"place"}, words);
}

void become_probe(char **words)
{
    become("lib/anyverbs/anyverbs-probe", NULL, words);
}

void become_agent(char **words)
{
    become_optional(&scheduler, (char[]){"agent"}, words);
}

void become_sched(char **words)
{
    become_optional(&scheduler, (char[]){"sched"}, words);
}

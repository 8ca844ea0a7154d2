#include "cli/hand_over.h"

#include "cli/prefix.h"
#include "cli/report.h"

#include <errno.h>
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

static noreturn void become_reporter(char *command, char **words)
{
    if (!HAS_REPORT_PROGRAM)
        die(EXIT_OWN_ERROR,
            "this build has no `anyverbs %s`; install libncurses-dev and libjansson-dev (Fedora: "
            "ncurses-devel and jansson-devel), and run cmake and the build again",
            command);
    become("lib/anyverbs/anyverbs-report", command, words);
}

void become_bench(char **words)
{
    become("lib/anyverbs/anyverbs-bench", NULL, words);
}

void become_top(char **words)
{
    become_reporter((char[]){"top"}, words);
}

void become_report(char **words)
{
    become_reporter((char[]){"report"}, words);
}

static noreturn void become_placer(char *command, char **words)
{
    if (!HAS_PLACE_PROGRAM)
        die(EXIT_OWN_ERROR,
            "this build has no `anyverbs %s`; install libjansson-dev and libscotch-dev (Fedora: "
            "jansson-devel and scotch-devel), and run cmake and the build again",
            command);
    become("lib/anyverbs/anyverbs-place", command, words);
}

void become_graph(char **words)
{
    become_placer((char[]){"graph"}, words);
}

void become_place(char **words)
{
    become_placer((char[]){"place"}, words);
}

void become_probe(char **words)
{
    become("lib/anyverbs/anyverbs-probe", NULL, words);
}

static noreturn void become_scheduler(char *command, char **words)
{
    if (!HAS_SCHED_PROGRAM)
        die(EXIT_OWN_ERROR,
            "this build has no `anyverbs %s`; install libjansson-dev, librdmacm-dev and zlib1g-dev "
            "(Fedora: jansson-devel, rdma-core-devel and zlib-devel), and run cmake and the build "
            "again",
            command);
    become("lib/anyverbs/anyverbs-sched", command, words);
}

void become_agent(char **words)
{
    become_scheduler((char[]){"agent"}, words);
}

void become_sched(char **words)
{
    become_scheduler((char[]){"sched"}, words);
}

#include "place/commands.h"
#include "tool/ending.h"

static const struct option_usage options[] = {
    {"trace", "DIR", "place the ranks of the run that `anyverbs run --trace DIR` has recorded"},
    {"dag", "FILE", "schedule the tasks of a task graph, or of a WfCommons workflow"},
    {"hosts", "FILE", "the hosts to use: from `anyverbs probe`, or a host file of Open MPI's"},
    {"format", "FORM", "write the placement for `openmpi`, as a rankfile, or for `slurm`"},
    {"output", "FILE", "where to write that (default: stdout, and the table goes to stderr)"},
    {"method", "NAME", "take this placement, and not the one that is predicted to be fastest"},
    {"run", "N", RUN_HELP},
    {"partial", NULL, PARTIAL_HELP},
    {"svg", "FILE", "with --dag, also draw the Gantt chart there"},
    {"json", NULL, "print JSON in place of the text"},
    {0},
};

static const struct usage usage = {
    "place", "--trace DIR --hosts FILE [OPTION...] | --dag FILE [OPTION...]",
    "With --trace, predicts the run time of several placements of the ranks, and\n"
    "writes the best for Open MPI or Slurm. With --dag, schedules tasks by HEFT.\n"
    "\n"
    "Example: anyverbs place --trace run1 --hosts hosts --format openmpi > rankfile",
    options};

static void refuse_with(const struct command_line *line, const char *form, const char *const *names)
{
    for (; *names; names++)
        if (option_value(line, *names))
            die(EXIT_OWN_ERROR, "--%s doesn't go with --%s; see `anyverbs place --help`", *names,
                form);
}

void execute_place(char **words)
{
    const struct command_line line = read_command_line(&usage, words);
    limit_operands(&line, 0);
    if (option_value(&line, "dag")) {
        refuse_with(
            &line, "dag",
            (const char *[]){"trace", "format", "output", "method", "run", "partial", NULL});
        place_tasks(&line);
    } else if (option_value(&line, "trace")) {
        refuse_with(&line, "trace", (const char *[]){"svg", NULL});
        place_ranks(&line);
    } else {
        die(EXIT_OWN_ERROR, "nothing to place; usage: anyverbs %s %s", usage.name, usage.operands);
    }
}

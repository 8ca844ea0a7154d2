#include "sched/client/commands.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "util/spelling.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "sched "
#define OPTIONS(...) ((const struct option_usage[]){__VA_ARGS__, {0}})
#define NO_OPTIONS ((const struct option_usage[]){{0}})

struct command {
    struct usage usage;
    const char *summary;
    size_t least_operands, most_operands;
    int (*run)(const struct command_line *line);
};

static const struct command commands[] = {
    {{PREFIX "submit", "[--node NODE] [--] PROGRAM [ARG...]",
      "Starts a program on the node that the policy picks, and prints the job's id. It\n"
      "gets this folder, environment and umask, that node's RDMA device, and no input.\n"
      "The job ends with that program, and so do any processes that it leaves behind.\n"
      "\n"
      "Example: id=$(anyverbs sched submit -- ./solver input.dat)",
      OPTIONS({"node", "NODE", "start it there: a name, an address, or a hostname of one node"})},
     "start a program on some node, and print its id",
     1,
     SIZE_MAX,
     submit_command},
    {{PREFIX "status", "[--json] [ID]",
      "Shows the nodes and the jobs that any of them knows, or one job and its node.",
      OPTIONS({"json", NULL, "print JSON"})},
     "show the nodes and the jobs",
     0,
     1,
     status_command},
    {{PREFIX "wait", "ID...",
      "Copies each job's stdout and stderr, from their start, until the job is over. It\n"
      "outlasts moves, restarts of agents and partitions. The status is that of the\n"
      "first job that failed: 128 plus the signal for one that was killed.",
      NO_OPTIONS},
     "print jobs' output, and end with their status",
     1,
     SIZE_MAX,
     wait_command},
    {{PREFIX "cancel", "[--force] ID...",
      "Sends SIGTERM to all processes of each job, and SIGKILL after five seconds.\n"
      "Returns once they are gone.",
      OPTIONS({"force", NULL, "give up jobs whose node is unreachable; they end if it returns"})},
     "end jobs",
     1,
     SIZE_MAX,
     cancel_command},
    {{PREFIX "suspend", "ID...", "Stops all processes of each job, until it is resumed.",
      NO_OPTIONS},
     "stop jobs for a while",
     1,
     SIZE_MAX,
     suspend_command},
    {{PREFIX "resume", "ID...", "Lets suspended jobs go on.", NO_OPTIONS},
     "let suspended jobs go on",
     1,
     SIZE_MAX,
     resume_command},
    {{PREFIX "migrate", "ID NODE",
      "Moves a running job, with its RDMA connections, to another node. If that fails,\n"
      "the job goes on where it was. It needs CRIU on both nodes.",
      NO_OPTIONS},
     "move a job to another node",
     2,
     2,
     migrate_command},
    {{PREFIX "checkpoint", "--output FILE [--stop] ID...",
      "Saves jobs in one file, all as of the same moment. It needs CRIU on their nodes.",
      OPTIONS({"output", "FILE", "the file to write"},
              {"stop", NULL, "end the jobs once the file is complete"})},
     "save jobs in a file",
     1,
     SIZE_MAX,
     checkpoint_command},
    {{PREFIX "restore", "[--node NODE] [--force] FILE",
      "Starts the jobs of a checkpoint again, and prints their ids.",
      OPTIONS({"node", "NODE", "put them all there, in place of where the policy picks"},
              {"force", NULL, "do so even if the originals may still run"})},
     "start the jobs of a checkpoint",
     1,
     1,
     restore_command},
    {{PREFIX "policy", "[NAME | FILE]",
      "Checks a policy on all nodes, and then puts it in force on all, while jobs run. A\n"
      "bad one changes nothing. With no operand, shows the one in force and the names\n"
      "of those that are shipped.",
      NO_OPTIONS},
     "show or swap the policy",
     0,
     1,
     policy_command},
};

static const char *name_of(const struct command *command)
{
    return command->usage.name + strlen(PREFIX);
}

static noreturn void show_help(void)
{
    puts("Usage: anyverbs sched COMMAND [OPTION...]\n\n"
         "Starts, watches and moves processes on the nodes that run `anyverbs agent`. Each\n"
         "command works from any node, for any job, and has its own --help.\n\nCommands:");
    for (size_t i = 0; i < COUNT(commands); i++)
        printf("  %-12s%s\n", name_of(&commands[i]), commands[i].summary);
    finish_output();
}

static const struct command *find_command(const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        show_help();
    if (strcmp(word, "--version") == 0) {
        puts("anyverbs " ANYVERBS_VERSION);
        finish_output();
    }
    struct av_guess guess = {.typed = word, .typed_length = strlen(word)};
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (strcmp(word, name_of(&commands[i])) == 0)
            return &commands[i];
        av_guess_offer(&guess, name_of(&commands[i]));
    }
    if (guess.best)
        die(EXIT_OWN_ERROR, "unknown command '%s'; did you mean `sched %s`?", word, guess.best);
    die(EXIT_OWN_ERROR, "unknown command '%s'; see `anyverbs sched --help`", word);
}

/* What follows the program's name is the program's own, options too. */
static struct command_line read_with_program(const struct usage *usage, char **words)
{
    char **program = words;
    while (*program && (*program)[0] == '-' && strcmp(*program, "--") != 0)
        program += strcmp(*program, "--node") == 0 && program[1] ? 2 : 1;
    char *const first = *program;
    *program = NULL;
    struct command_line line = read_command_line(usage, words);
    *program = first;
    line.operands = program + (first && strcmp(first, "--") == 0);
    for (line.operand_count = 0; line.operands[line.operand_count];)
        line.operand_count++;
    return line;
}

void run_sched(char **words)
{
    if (!words[0])
        die(EXIT_OWN_ERROR, "name a command, as in `anyverbs sched status`; see `anyverbs sched "
                            "--help`");
    const struct command *command = find_command(words[0]);
    const struct command_line line = command->run == submit_command
                                         ? read_with_program(&command->usage, words + 1)
                                         : read_command_line(&command->usage, words + 1);
    limit_operands(&line, command->most_operands);
    if (line.operand_count < command->least_operands)
        die(EXIT_OWN_ERROR, "too few operands; usage: anyverbs %s %s", command->usage.name,
            command->usage.operands);
    const int status = command->run(&line);
    if (status != EXIT_SUCCESS)
        exit(status);
    finish_output();
}

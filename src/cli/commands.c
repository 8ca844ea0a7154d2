#include "cli/commands.h"

#include "cli/environment.h"
#include "cli/hand_over.h"
#include "cli/info.h"
#include "cli/mpi.h"
#include "cli/prefix.h"
#include "cli/program.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <stdio.h>
#include <stdlib.h>

/* Fails here, with the cause, where the program would only find no device. */
static void prepare_for_programs(bool is_for_mpi)
{
    settle_options();
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_probe_backend(NULL, NULL, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
    add_library_to_environment();
    if (is_for_mpi)
        add_mpi_to_environment();
}

static void execute_run(const struct arguments *arguments)
{
    prepare_for_programs(arguments->has_switch);
    become_program(arguments->program);
}

static void execute_env(const struct arguments *arguments)
{
    prepare_for_programs(arguments->has_switch);
    print_exports();
    if (arguments->has_switch)
        print_mpi_exports();
}

static void execute_info(const struct arguments *arguments)
{
    if (arguments->has_switch) {
        char *mthome = path_in_prefix("lib/anyverbs/mthome");
        puts(mthome);
        free(mthome);
        return;
    }
    settle_options();
    print_info();
}

#define MPI_HELP "also make Open MPI and UCX use the device, on every host of the job"

static const struct command commands[] = {
    {
        .name = "run",
        .operands = "[--mpi] [OPTION...] [--] PROGRAM [ARG...]",
        .summary = "run a program with the RDMA device",
        .details =
            "Runs a program, and its children, with the RDMA device. Signals and the exit\n"
            "status are the program's own. If it never starts, the status is 125 for an error\n"
            "of anyverbs, 126 if it can't be run or entered, and 127 if it is not found.\n"
            "\n"
            "Example: anyverbs run --interface eth0 -- ib_write_bw",
        .switch_name = "mpi",
        .switch_help = MPI_HELP,
        .takes_program = true,
        .execute = execute_run,
    },
    {
        .name = "env",
        .operands = "[--mpi] [OPTION...]",
        .summary = "print the same set-up as shell exports",
        .details =
            "Prints the set-up of `anyverbs run` as shell exports, for mpirun -x, Slurm and\n"
            "Dockerfiles.\n"
            "\n"
            "Example: eval \"$(anyverbs env --backend tcp)\"",
        .switch_name = "mpi",
        .switch_help = MPI_HELP,
        .execute = execute_env,
    },
    {
        .name = "info",
        .operands = "[--mthome] [OPTION...]",
        .summary = "show the device, and which backends work here",
        .details =
            "Shows the device that these options give, any real devices, which backends work\n"
            "here, and why the others don't. Fails if the selected backend is one of those.\n"
            "\n"
            "Example: make MTHOME=\"$(anyverbs info --mthome)\"",
        .switch_name = "mthome",
        .switch_help = "print only the prefix that old VAPI makefiles call MTHOME",
        .execute = execute_info,
    },
    {
        .name = "top",
        .operands = "[OPTION...]",
        .summary = "watch the running jobs, their efficiency and their QPs",
        .hand_over = become_top,
    },
    {
        .name = "report",
        .operands = "[OPTION...] DIR...",
        .summary = "say what limits a job, from the files of `run --report DIR`",
        .hand_over = become_report,
    },
    {
        .name = "graph",
        .operands = "[OPTION...] DIR...",
        .summary = "show the task graph and the traffic of `run --trace DIR`",
        .hand_over = become_graph,
    },
    {
        .name = "probe",
        .operands = "[OPTION...]",
        .summary = "measure hosts and links, under mpirun or srun, and write a hosts file",
        .hand_over = become_probe,
    },
    {
        .name = "place",
        .operands = "--trace DIR --hosts FILE [OPTION...] | --dag FILE [OPTION...]",
        .summary = "place ranks for Open MPI or Slurm, or schedule a task graph",
        .hand_over = become_place,
    },
    {
        .name = "agent",
        .operands = "[--join HOST] --key-file FILE [OPTION...]",
        .summary = "run this node's part of the scheduler",
        .hand_over = become_agent,
    },
    {
        .name = "sched",
        .operands = "COMMAND [OPTION...]",
        .summary = "start, watch and move processes on the nodes that run agents",
        .hand_over = become_sched,
    },
    {
        .name = "bench",
        .operands = "[OPTION...] [HOST | --serve]",
        .summary = "measure latency, bandwidth and more, here or between two hosts",
        .hand_over = become_bench,
    },
};

const struct command *command_at(size_t index)
{
    return index < sizeof commands / sizeof commands[0] ? &commands[index] : NULL;
}

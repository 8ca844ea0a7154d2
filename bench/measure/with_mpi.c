#include "base/process.h"
#include "measure/measures.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROGRAM "./anyverbs-bench-mpi"

enum {
    LOG_SIZE = 4096
};

/* A command's line is cut at its spaces, so it can't hold the path. */
static void enter_own_folder(void)
{
    char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path) || chdir(dirname(path)) != 0 ||
        access(PROGRAM, X_OK) != 0)
        skip_case("its MPI program is only in a build folder, and only where MPI was found");
}

static void take_figure(const char *log, enum metric metric)
{
    const char *line = strstr(log, metric_names[metric].key);
    if (line)
        report(metric, strtod(line + strlen(metric_names[metric].key), NULL));
}

void measure_with_mpi(struct worker *worker)
{
    static const char *const for_open_mpi[][2] = {{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                                                  {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                                                  {"OMPI_MCA_pml", "ob1"},
                                                  {"OMPI_MCA_btl", "self,vader"}};
    const struct lockstep *plan = &worker->job.lockstep;
    char path[PATH_MAX];
    if (!find_program("mpirun", path))
        skip_case("mpirun is not installed");
    if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
        skip_case("it needs two cores");
    enter_own_folder();
    for (size_t i = 0; i < COUNT(for_open_mpi); i++)
        setenv(for_open_mpi[i][0], for_open_mpi[i][1], 1);

    char line[128];
    char log[LOG_SIZE];
    struct command command;
    struct reason why;
    SET_TEXT(line, "-np 2 -host localhost,localhost " PROGRAM " %u %u %u %u", plan->steps,
             plan->load_us[0], plan->load_us[1], plan->turns_per_ms);
    if (!command_start(&command, "mpirun", line, -1, -1, &why) ||
        !command_finish(&command, log, sizeof log, &why))
        fail_case("%s", why.text);
    take_figure(log, JOB_TIME);
    take_figure(log, LOAD_BALANCE);
    take_figure(log, CALL_TIME);
}

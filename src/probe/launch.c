#include "probe/launch.h"

#include "place/hosts.h"
#include "probe/messages.h"
#include "probe/pmix.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

struct launcher {
    const char *rank;
    const char *size;
    enum meeting_way way;
};

/* Slurm comes last, since the others may run inside one of its steps. A batch script is no step. */
static const struct launcher launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", MEET_BY_PMIX},
    {"PMI_RANK", "PMI_SIZE", MEET_BY_PMIX},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", MEET_BY_SLURM},
};

/* Whichever of them are set tell one launch from another. */
static const char *const slurm_marks[] = {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID",
                                          "SLURM_SRUN_COMM_PORT"};
static const char *const other_marks[] = {"PMIX_NAMESPACE", "SLURM_JOB_ID", "ANYVERBS_JOB"};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static uint32_t number_in(const char *name, uint32_t least, uint32_t most)
{
    return read_whole_number(name, variable(name), least, most);
}

static bool are_equal(const char *name, const char *other)
{
    return *variable(name) && strcmp(variable(name), variable(other)) == 0;
}

/* FNV-1a. */
static uint64_t token_of(const char *const *marks, size_t count)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < count; i++) {
        const char *value = variable(marks[i]);
        for (size_t j = 0, length = strlen(value); j <= length; j++)
            hash = (hash ^ (uint8_t)value[j]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

static const struct launcher *find_launcher(void)
{
    /* srun --mpi=pmi2 sets PMI's variables too. Unlike MPICH's launcher, it gives the job's id. */
    const bool is_srun = *variable("PMI_JOBID") && are_equal("PMI_RANK", "SLURM_PROCID") &&
                         are_equal("PMI_SIZE", "SLURM_STEP_NUM_TASKS");
    for (size_t i = 0; i < COUNT(launchers); i++)
        if (*variable(launchers[i].rank) && *variable(launchers[i].size) &&
            (!is_srun || launchers[i].way == MEET_BY_SLURM))
            return &launchers[i];
    return NULL;
}

static void require_few_hosts(const struct launch *launch)
{
    if (launch->all_hosts.count > MOST_PROBED_HOSTS)
        die(EXIT_OWN_ERROR, "the job has more than %d hosts, which is the most for a probe",
            MOST_PROBED_HOSTS);
}

static void read_slurm_step(struct launch *launch)
{
    const char *list = variable("SLURM_STEP_NODELIST");
    if (!expand_node_list(list, MOST_PROBED_HOSTS, &launch->all_hosts))
        die(EXIT_OWN_ERROR, "SLURM_STEP_NODELIST is '%s', which is no list of nodes", list);
    require_few_hosts(launch);
    if (*variable("SLURMD_NODENAME"))
        launch->name = format_text("%s", variable("SLURMD_NODENAME"));
    if (*variable("SLURM_CPUS_ON_NODE"))
        launch->allotted_cpus = number_in("SLURM_CPUS_ON_NODE", 1, MOST_SLOTS);
    if (launch->way != MEET_BY_SLURM)
        return;
    /* Usually rank 0, but the only host that all can name is the list's first. */
    launch->leads = strcmp(variable("SLURMD_NODENAME"), launch->all_hosts.at[0]) == 0 &&
                    number_in("SLURM_LOCALID", 0, MOST_PROCESSES) == 0;
    launch->token = token_of(slurm_marks, COUNT(slurm_marks));
    names_add(&launch->leader_hosts, launch->all_hosts.at[0]);
}

/* It is "TOKEN PORT HOST...". */
static void read_announcement(struct launch *launch)
{
    char *text = pmix_look_up();
    char *rest = NULL;
    launch->token = strtoull(text, &rest, 16);
    launch->port = (uint16_t)strtoul(rest, &rest, 10);
    while (rest) {
        const char *host = strsep(&rest, " ");
        if (is_host_name(host))
            names_add(&launch->leader_hosts, host);
    }
    if (launch->leader_hosts.count == 0)
        die(EXIT_OWN_ERROR, "rank 0 has published no address; use --meet");
    free(text);
}

void launch_announce(const struct launch *launch, const char *address, uint16_t port)
{
    if (launch->way != MEET_BY_PMIX)
        return;
    char *text = format_text("%" PRIx64 " %u %s %s", launch->token, port, address ? address : "",
                             launch->name);
    pmix_publish(text);
    free(text);
}

static void ask_pmix(struct launch *launch, const struct options *options)
{
    const char *obstacle = pmix_open(timeout_seconds(options));
    if (obstacle)
        die(EXIT_OWN_ERROR,
            "the processes can't find each other, since %s; name the host of rank 0 with --meet",
            obstacle);
    if (launch->size == 0)
        launch->size = pmix_job_size();
    if (launch->rank >= launch->size || launch->size > MOST_PROCESSES)
        die(EXIT_OWN_ERROR, "PMIx gives rank %u of %u processes; the most is %d", launch->rank,
            launch->size, MOST_PROCESSES);
    launch->name = pmix_host_of(launch->rank);
    if (!launch->leads) {
        read_announcement(launch);
        pmix_close();
        return;
    }
    if (getrandom(&launch->token, sizeof launch->token, 0) < 0)
        die(EXIT_OWN_ERROR, "can't get a random number: %s", strerror(errno));
    for (uint32_t rank = 0; rank < launch->size; rank++) {
        char *host = pmix_host_of(rank);
        if (host)
            names_add(&launch->all_hosts, host);
        free(host);
        require_few_hosts(launch);
    }
}

static void settle_name(struct launch *launch, const struct options *options)
{
    char own[NAME_SIZE] = "";
    gethostname(own, sizeof own - 1);
    if (options->name) {
        free(launch->name);
        launch->name = format_text("%s", options->name);
        names_free(&launch->all_hosts);
    } else if (!launch->name) {
        launch->name =
            format_text("%s", *variable("PMIX_HOSTNAME") ? variable("PMIX_HOSTNAME") : own);
    }
    if (!is_host_name(launch->name))
        die(EXIT_OWN_ERROR,
            "a hosts file can't hold the name '%s'; give --name one of letters, digits and . _ - :",
            launch->name);
}

struct launch launch_read(const struct options *options)
{
    struct launch launch = {.size = 1};
    const struct launcher *launcher = options->rank ? NULL : find_launcher();
    if (options->rank) {
        launch.size = read_whole_number("--size", options->size, 1, MOST_PROCESSES);
        launch.rank = read_whole_number("--rank", options->rank, 0, launch.size - 1);
    } else if (launcher) {
        launch.way = launcher->way;
        launch.size = number_in(launcher->size, 1, MOST_PROCESSES);
        launch.rank = number_in(launcher->rank, 0, launch.size - 1);
    } else if (*variable("PMIX_RANK") && !options->meeting_host) {
        launch = (struct launch){.way = MEET_BY_PMIX,
                                 .rank = number_in("PMIX_RANK", 0, MOST_PROCESSES - 1)};
    } else if (options->meeting_host) {
        die(EXIT_OWN_ERROR, "--meet needs --rank and --size, since no launcher gives them");
    }
    launch.leads = launch.rank == 0;

    if (launch.size == 1) {
        launch.way = MEET_NOBODY;
    } else if (options->meeting_host) {
        launch.way = MEET_AS_TOLD;
        launch.token = token_of(other_marks, COUNT(other_marks));
        launch.port = options->meeting_port;
        names_add(&launch.leader_hosts, options->meeting_host);
    }
    if (launcher && launcher->way == MEET_BY_SLURM)
        read_slurm_step(&launch);
    else if (launch.way == MEET_BY_PMIX)
        ask_pmix(&launch, options);
    settle_name(&launch, options);
    return launch;
}

/* NULL if it can't be started. */
static FILE *describe_node(char *node, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    char *words[] = {(char[]){"scontrol"}, (char[]){"show"}, (char[]){"node"}, node, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error = posix_spawnp(child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *description = error ? NULL : fdopen(ends[0], "r");
    if (!description)
        close(ends[0]);
    return description;
}

void launch_add_node_address(struct launch *launch)
{
    static const char key[] = "NodeAddr=";
    pid_t child = 0;
    FILE *description = describe_node(launch->leader_hosts.at[0], &child);
    if (!description)
        return;
    char word[512];
    while (fscanf(description, "%511s", word) == 1)
        if (strncmp(word, key, strlen(key)) == 0 && is_host_name(word + strlen(key)))
            names_add(&launch->leader_hosts, word + strlen(key));
    fclose(description);
    waitpid(child, NULL, 0);
}

void launch_free(struct launch *launch)
{
    free(launch->name);
    names_free(&launch->leader_hosts);
    names_free(&launch->all_hosts);
}

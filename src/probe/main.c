/* The program behind `anyverbs probe`. */
#include "probe/agent.h"
#include "probe/hosts_text.h"
#include "probe/machine.h"
#include "probe/meeting.h"
#include "probe/survey.h"
#include "tool/ending.h"
#include "tool/output.h"

#include <anyverbs/anyverbs.h>
#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void require_backend(const char *host)
{
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_probe_backend(NULL, NULL, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "on %s: %s", host, why);
}

static struct hello make_hello(const struct launch *launch, const struct machine *machine)
{
    struct hello hello = {htobe32(launch->rank),
                          htobe32(launch->size),
                          htobe32(launch->allotted_cpus),
                          htobe32(machine->cores),
                          "",
                          ""};
    memcpy(hello.boot_id, machine->boot_id, BOOT_ID_SIZE);
    snprintf(hello.name, NAME_SIZE, "%s", launch->name);
    return hello;
}

static void print_cluster(FILE *stream, const void *cluster)
{
    print_hosts(stream, cluster);
}

static void deliver(const struct crew *crew, const char *path, const struct cluster *cluster)
{
    /* A limit on file size is an error as any other. */
    signal(SIGXFSZ, SIG_IGN);
    const int error = path ? output_write(path, &(struct content){print_cluster, cluster}) : 0;
    if (!path || error)
        print_hosts(stdout, cluster);
    fflush(stdout);
    if (error)
        crew_fail(crew, "can't write %s: %s; its text is on stdout", path, strerror(-error));
}

static int lead(const struct launch *launch, const struct agent *agent, const struct hello *hello)
{
    const char *path = agent->options->output;
    struct crew crew = gather(launch, agent->options, hello);
    /* Only now can the others be told, so that they don't wait in vain. */
    const int error = path ? output_write(path, NULL) : 0;
    if (error)
        crew_fail(&crew, "can't write %s on %s: %s", path, launch->name, strerror(-error));

    /* A child does this rank's measuring, so that we are always free to listen. */
    const struct child child = child_start();
    if (child.id == 0) {
        crew_free(&crew);
        return agent_serve(agent, child.fd);
    }
    crew.members[launch->rank].fd = child.fd;
    struct cluster cluster = survey(&crew);
    deliver(&crew, path, &cluster);
    crew_dismiss(&crew);
    child_finish(child);
    survey_free(&cluster);
    crew_free(&crew);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const struct options options = read_options(argv + (argc > 0));
    const struct machine machine = machine_take_over();
    struct launch launch = launch_read(&options);
    require_backend(launch.name);
    const struct hello hello = make_hello(&launch, &machine);
    const struct agent agent = {
        .options = &options,
        .host = launch.name,
        .leader_host = launch.leads ? launch.name : launch.leader_hosts.at[0],
        .threads = machine.threads,
        .repeats_failure = !launch.leads && launch.way == MEET_AS_TOLD,
    };
    const int status = launch.leads ? lead(&launch, &agent, &hello)
                                    : agent_serve(&agent, join(&launch, &options, &hello));
    if (status != EXIT_SUCCESS)
        exit(status);
    launch_free(&launch);
    finish_output();
}

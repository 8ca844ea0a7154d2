/* `anyverbs place --trace`. */
#include "place/commands.h"
#include "place/ranks/calibration.h"
#include "place/ranks/comparison.h"
#include "place/ranks/launch_file.h"
#include "tool/ending.h"
#include "tool/output.h"
#include "tool/paths.h"
#include "tool/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct request {
    const char *hosts_path;
    const char *output_path; /* NULL for none, and "-" for stdout */
    enum launcher launcher;
    enum method method; /* METHODS for the best */
    bool wants_json;
};

static enum method method_named(const char *name)
{
    for (enum method method = 0; method < METHODS; method++)
        if (strcasecmp(name, method_names[method]) == 0)
            return method;
    die(EXIT_OWN_ERROR,
        "--method is '%s'; use block, round-robin, fastest-first, heft, scotch or refined", name);
}

static bool writes_to_stdout(const struct request *request)
{
    return request->output_path && strcmp(request->output_path, "-") == 0;
}

static struct request read_request(const struct command_line *line)
{
    const char *format = option_value(line, "format");
    const char *output = option_value(line, "output");
    const char *method = option_value(line, "method");
    const struct request request = {.hosts_path = option_value(line, "hosts"),
                                    .output_path = format && !output ? "-" : output,
                                    .launcher = format ? launcher_named(format) : OPEN_MPI,
                                    .method = method ? method_named(method) : METHODS,
                                    .wants_json = option_value(line, "json")};
    if (!request.hosts_path)
        die(EXIT_OWN_ERROR, "--trace needs --hosts FILE: a file from `anyverbs probe`, or a host "
                            "file of Open MPI's");
    if (request.wants_json && writes_to_stdout(&request))
        die(EXIT_OWN_ERROR, "--json and --format both print to stdout; add --output FILE");
    if (output && (has_suffix(output, AV_TRACE_SUFFIX) || are_one_file(output, request.hosts_path)))
        die(EXIT_OWN_ERROR, "--output would write over %s, which is one to read; name another file",
            output);
    if (output)
        output_write_or_die(output, NULL);
    return request;
}

static void require_slots(const struct cluster *cluster, const char *path, size_t ranks)
{
    size_t slots = 0;
    const struct host *uncounted = NULL;
    for (size_t i = cluster->host_count; i-- > 0;) {
        slots += cluster->hosts[i].slots;
        uncounted = cluster->hosts[i].has_slots || cluster->hosts[i].slots == 0
                        ? uncounted
                        : &cluster->hosts[i];
    }
    if (slots < ranks && uncounted)
        die(EXIT_OWN_ERROR,
            "too few slots: %s has %zu for %zu ranks. A host with no count has one, as %s on line "
            "%zu; add slots=N there, or use `anyverbs probe`",
            path, slots, ranks, uncounted->name, uncounted->line);
    if (slots < ranks)
        die(EXIT_OWN_ERROR,
            "too few slots: %s has %zu for %zu ranks; add hosts, or raise slots=", path, slots,
            ranks);
}

static void remark_on_guesses(const struct problem *problem, const char *path)
{
    const struct rank *first = NULL;
    size_t count = 0;
    for (uint32_t i = problem->rank_count; i-- > 0;) {
        const struct rank *rank = &problem->graph->ranks[i];
        if (problem->loads[i].traced_host == UNKNOWN_HOST && rank->path[0] != '\0') {
            first = rank;
            count++;
        }
    }
    if (first)
        remark("unknown host: rank %td ran on %s (%s), which %s lacks%s; its cores count as the "
               "fastest there. To give its speed, add it with slots=0",
               first - problem->graph->ranks, first->header.identity.host, first->path, path,
               count > 1 ? say(" (%zu ranks ran on such hosts)", count).text : "");
    if (problem->cluster->has_assumed_links)
        remark("%s doesn't describe all links, so 1 Gbit/s Ethernet is assumed; `anyverbs probe` "
               "measures them",
               path);
    if (!problem->graph->has_launchers_ranks)
        remark("no launcher numbered these processes, so their ranks are the order in which they "
               "first connected");
}

static void answer(const struct request *request, const struct problem *problem,
                   const struct choice *choice)
{
    FILE *stream = writes_to_stdout(request) ? stderr : stdout;
    const struct launch_file file = {request->launcher, problem,
                                     choice->candidates[choice->chosen].placement};
    if (request->output_path) {
        output_write_or_die(request->output_path, &(struct content){print_launch_file, &file});
        remark_on_unknown_cores(&file, request->hosts_path);
    }
    if (request->wants_json) {
        print_comparison_json(stream, problem, choice);
        return;
    }
    print_comparison(stream, problem, choice);
    if (!request->output_path) {
        fputs("\n--format openmpi writes that as a rankfile, and --format slurm as a host file.\n",
              stream);
        return;
    }
    fputs("\nStart it with: ", stream);
    print_launch_line(stream, request->launcher,
                      writes_to_stdout(request) ? "FILE" : request->output_path,
                      problem->rank_count);
}

void place_ranks(const struct command_line *line)
{
    const struct request request = read_request(line);
    struct cluster cluster = cluster_read(request.hosts_path);
    char *folder = format_text("%s", option_value(line, "trace"));
    struct graph graph = graph_load(&(struct load_request){&folder, 1, option_value(line, "run"),
                                                           option_value(line, "partial")});
    free(folder);
    require_slots(&cluster, request.hosts_path, graph.rank_count);
    struct problem problem = problem_make(&graph, &cluster);
    remark_on_guesses(&problem, request.hosts_path);
    calibrate_links(&problem, &cluster);
    struct choice choice = choice_make(&problem);
    if (request.method != METHODS)
        choice.chosen = request.method;
    if (!choice.candidates[choice.chosen].placement)
        die(EXIT_OWN_ERROR, "there is no placement by %s; leave --method out",
            method_names[choice.chosen]);
    answer(&request, &problem, &choice);
    choice_free(&choice);
    problem_free(&problem);
    graph_free(&graph);
    cluster_free(&cluster);
}

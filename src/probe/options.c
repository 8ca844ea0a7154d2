#include "probe/options.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/link_options.h"

#include <string.h>

enum {
    USUAL_TIMEOUT = 60,
    LONGEST_TIMEOUT = 24 * 60 * 60,
};

static const struct option_usage own_options[] = {
    {"output", "FILE", "write the hosts file there, in place of stdout"},
    {"quick", NULL, "measure for a tenth of the time, and less exactly"},
    {"timeout", "SECONDS", "how long a process may take to arrive or to answer (default: 60)"},
    {"name", "NAME", "this host's name in the file (default: the launcher's name for it)"},
    {"meet", "HOST[:PORT]", "where rank 0 runs, for launchers other than mpirun and srun"},
    {"rank", "NUMBER", "with --meet: this process's number, from 0 (default: the launcher's)"},
    {"size", "COUNT", "with --meet: how many processes there are (default: the launcher's)"},
};

_Static_assert(COUNT(own_options) + LINK_OPTION_COUNT <= MOST_OPTIONS, "too many options");

static const char details[] =
    "Measures each host's slots and speed, and each pair's latency and bandwidth, and\n"
    "writes the hosts file that `anyverbs place` reads. Launch it with one process for\n"
    "each host or for each slot. Alone, it measures this host.\n"
    "\n"
    "Examples: mpirun --hostfile machines anyverbs probe --output hosts\n"
    "          srun -N4 --exclusive anyverbs probe --output hosts";

struct options read_options(char **words)
{
    struct option_usage list[MOST_OPTIONS + 1] = {0};
    memcpy(list, own_options, sizeof own_options);
    list_link_options(list + COUNT(own_options));
    const struct usage usage = {"probe", "[OPTION...]", details, list};
    const struct command_line line = read_command_line(&usage, words);
    limit_operands(&line, 0);
    set_link_options(&line);

    const char *timeout = option_value(&line, "timeout");
    struct options options = {
        .output = option_value(&line, "output"),
        .name = option_value(&line, "name"),
        .rank = option_value(&line, "rank"),
        .size = option_value(&line, "size"),
        .timeout =
            AV_SECOND *
            (timeout ? read_whole_number("--timeout", timeout, 1, LONGEST_TIMEOUT) : USUAL_TIMEOUT),
        .is_quick = option_value(&line, "quick") != NULL,
    };
    if (option_value(&line, "meet")) {
        const struct host_and_port place =
            read_host_and_port("--meet", option_value(&line, "meet"));
        options.meeting_host = place.host;
        options.meeting_port = place.port;
    }
    if (!options.rank != !options.size || (options.rank && !options.meeting_host))
        die(EXIT_OWN_ERROR, "--rank and --size need each other, and --meet");
    return options;
}

#include "probe/options.h"

#include "cli/report.h"
#include "tool/arrays.h"
#include "tool/usage.h"

#include <anyverbs/anyverbs.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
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

/* Those that bear on a link. The others work through their variables. */
static const char *const device_options[] = {
    "backend",       "interface",      "ip-version",  "hosts-file", "progress",
    "fragment-size", "fragment-order", "single-copy", "patience",   "port-base",
    "key-file",      "wait",           "log",         "job",
};

_Static_assert(COUNT(own_options) + COUNT(device_options) <= MOST_OPTIONS, "too many options");

static const char details[] =
    "Measures each host's slots and speed, and each pair's latency and bandwidth, and\n"
    "writes the hosts file that `anyverbs place` reads. Launch it with one process for\n"
    "each host or for each slot. Alone, it measures this host.\n"
    "\n"
    "Examples: mpirun --hostfile machines anyverbs probe --output hosts\n"
    "          srun -N4 --exclusive anyverbs probe --output hosts";

uint32_t read_whole_number(const char *source, const char *text, uint32_t least, uint32_t most)
{
    char *end = NULL;
    const unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || number < least || number > most)
        die(EXIT_OWN_ERROR, "%s is '%s', but must be a number from %u to %u", source, text, least,
            most);
    return (uint32_t)number;
}

static void list_options(struct option_usage list[static MOST_OPTIONS + 1])
{
    memcpy(list, own_options, sizeof own_options);
    size_t count = COUNT(own_options);
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        const struct anyverbs_option *option = anyverbs_option_at(i);
        for (size_t j = 0; j < COUNT(device_options); j++)
            if (strcmp(option->name, device_options[j]) == 0)
                list[count++] =
                    (struct option_usage){option->name, option->value_name, option->help};
    }
}

static void set_device_options(const struct command_line *line)
{
    char why[ANYVERBS_REASON_SIZE];
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        const struct anyverbs_option *option = anyverbs_option_at(i);
        const char *value = option_value(line, option->name);
        if (value && anyverbs_check_option(option->name, value, why, sizeof why) < 0)
            die(EXIT_OWN_ERROR, "%s", why);
        if (value && setenv(option->variable, value, 1) < 0)
            die(EXIT_OWN_ERROR, "can't set %s: %s", option->variable, strerror(errno));
    }
    if (anyverbs_check_environment(why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
}

/* An IPv6 address needs brackets only before a port. */
static void read_meeting_place(struct options *options, const char *text)
{
    const bool has_brackets = text[0] == '[';
    const bool is_bare_address = strchr(text, ':') != strrchr(text, ':');
    const char *host = text + has_brackets;
    const size_t length = strcspn(host, has_brackets ? "]" : is_bare_address ? "" : ":");
    const char *rest = host + length + (has_brackets && host[length] != '\0');
    if (length == 0 || (has_brackets && host[length] != ']') || (*rest != '\0' && *rest != ':'))
        die(EXIT_OWN_ERROR, "--meet is '%s', but must be HOST, HOST:PORT or [ADDRESS]:PORT", text);
    if (*rest == ':')
        options->meeting_port =
            (uint16_t)read_whole_number("the port of --meet", rest + 1, 1, UINT16_MAX);
    options->meeting_host = format_text("%.*s", (int)length, host);
}

struct options read_options(char **words)
{
    struct option_usage list[MOST_OPTIONS + 1] = {0};
    list_options(list);
    const struct usage usage = {"probe", "[OPTION...]", details, list};
    const struct command_line line = read_command_line(&usage, words);
    limit_operands(&line, 0);
    set_device_options(&line);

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
    if (option_value(&line, "meet"))
        read_meeting_place(&options, option_value(&line, "meet"));
    if (!options.rank != !options.size || (options.rank && !options.meeting_host))
        die(EXIT_OWN_ERROR, "--rank and --size need each other, and --meet");
    return options;
}

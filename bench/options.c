#include "options.h"

#include "control/team.h"
#include "help.h"
#include "hosts/network.h"
#include "plan/suites.h"
#include "values.h"

#include <anyverbs/anyverbs.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_PORT = 20999, /* just below those of the device */
    DEFAULT_ROUNDS = 3,
    SPARE_TIME_S = 15,
    MAX_SUITES = 30,
};

/* The switches come first, and those that only a client takes last. */
enum option {
    OPT_HELP,
    OPT_VERSION,
    OPT_SERVE,
    OPT_LOOPBACK,
    OPT_QUICK,
    OPT_LISTEN,
    OPT_PORT,
    OPT_INTERFACE,
    OPT_SUITE,
    OPT_BACKEND,
    OPT_OPERATION,
    OPT_API,
    OPT_SIZE,
    OPT_COMPARE,
    OPT_ROUNDS,
    OPT_TIME,
    OPT_TIME_LIMIT,
    OPT_CSV,
    OPT_JSON,
    OPT_PLOTS,
    OPT_PLOT_FORMAT,
    OPT_LOSS,
    OPT_LINK_RATE,
    OPT_LINK_QUEUE,
    OPT_SENDERS,
    OPT_QPS,
    OPT_PROCESSES,
    OPT_OF_DEVICE,
};

static const char *const option_names[OPT_OF_DEVICE] = {
    [OPT_HELP] = "help",
    [OPT_VERSION] = "version",
    [OPT_SERVE] = "serve",
    [OPT_LOOPBACK] = "loopback",
    [OPT_QUICK] = "quick",
    [OPT_LISTEN] = "listen",
    [OPT_PORT] = "port",
    [OPT_INTERFACE] = "interface",
    [OPT_SUITE] = "suite",
    [OPT_BACKEND] = "backend",
    [OPT_OPERATION] = "operation",
    [OPT_API] = "api",
    [OPT_SIZE] = "size",
    [OPT_COMPARE] = "compare",
    [OPT_ROUNDS] = "rounds",
    [OPT_TIME] = "time",
    [OPT_TIME_LIMIT] = "time-limit",
    [OPT_CSV] = "csv",
    [OPT_JSON] = "json",
    [OPT_PLOTS] = "plots",
    [OPT_PLOT_FORMAT] = "plot-format",
    [OPT_LOSS] = "loss",
    [OPT_LINK_RATE] = "link-rate",
    [OPT_LINK_QUEUE] = "link-queue",
    [OPT_SENDERS] = "senders",
    [OPT_QPS] = "qps",
    [OPT_PROCESSES] = "processes",
};

static bool takes_value(enum option option)
{
    return option > OPT_QUICK;
}

static bool is_for_client(enum option option)
{
    return option == OPT_LOOPBACK || option == OPT_QUICK ||
           (option >= OPT_SUITE && option < OPT_OF_DEVICE);
}

static enum option find_option(const char *name)
{
    for (enum option option = OPT_HELP; option < OPT_OF_DEVICE; option++) {
        if (strcmp(name, option_names[option]) == 0)
            return option;
    }
    for (size_t i = 0; anyverbs_option_at(i); i++) {
        if (strcmp(name, anyverbs_option_at(i)->name) == 0)
            return OPT_OF_DEVICE;
    }
    for (enum option option = OPT_HELP; option < OPT_OF_DEVICE; option++) {
        const size_t length = LESSER(strlen(name), strlen(option_names[option]));
        if (length >= 3 && strncmp(name, option_names[option], length) == 0)
            die("unknown option --%s; did you mean --%s?", name, option_names[option]);
    }
    die("unknown option --%s; see `anyverbs bench --help`", name);
}

static uint32_t parse_suites(struct argument list)
{
    const char *words[MAX_SUITES + 2] = {0};
    size_t count = 0;
    for (; suite_at(count) && count < MAX_SUITES; count++)
        words[count] = suite_at(count)->name;
    words[count] = "all";
    const uint32_t suites = parse_set(list, words);
    return has_member(suites, count) ? UINT32_MAX : suites;
}

static void parse_backends(struct argument list, struct options *options)
{
    const char *words[MAX_BACKENDS + 1] = {"auto"};
    const char *name;
    for (size_t i = 0, count = 1; count < MAX_BACKENDS && (name = anyverbs_backend_name(i)); i++)
        if (!(anyverbs_backend_traits(name) & ANYVERBS_BACKEND_IS_NATIVE))
            words[count++] = name;
    const uint32_t chosen = list.value ? parse_set(list, words) : UINT32_MAX << 1;
    options->backend_count = 0;
    for (size_t i = 0; words[i]; i++) {
        if (has_member(chosen, i))
            options->backends[options->backend_count++] = words[i];
    }
}

/* Keeps them in order, and each once. */
static void parse_sizes(struct argument list, struct options *options)
{
    options->size_count = 0;
    for (struct argument item; next_item(&list, &item);) {
        const uint32_t size = parse_bytes(item, 0, MAX_MESSAGE_SIZE);
        size_t place = 0;
        while (place < options->size_count && options->sizes[place] < size)
            place++;
        if (place < options->size_count && options->sizes[place] == size)
            continue;
        if (options->size_count == MAX_SIZES)
            refuse_value(item, "give at most %d sizes", MAX_SIZES);
        memmove(&options->sizes[place + 1], &options->sizes[place],
                (options->size_count++ - place) * sizeof size);
        options->sizes[place] = size;
    }
}

static void set_for_device(struct argument argument)
{
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_check_option(argument.option, argument.value, why, sizeof why) < 0)
        die("%s", why);
    set_device_option(argument.option, argument.value);
}

static void take_choice(enum option option, struct argument argument, struct options *options)
{
    static const char *const operations[] = {"send", "write", "read", NULL};
    static const char *const apis[] = {[VIA_VERBS] = "verbs", [VIA_VAPI] = "vapi", NULL};
    static const char *const yardsticks[] = {"sockets", "ucx", "libfabric", "none", NULL};
    static const char *const formats[] = {"svg", "png", NULL};
    switch (option) {
    case OPT_SUITE:
        options->suites = parse_suites(argument);
        break;
    case OPT_BACKEND:
        parse_backends(argument, options);
        break;
    case OPT_OPERATION:
        options->operations = parse_set(argument, operations);
        break;
    case OPT_API:
        options->apis = parse_set(argument, apis);
        break;
    case OPT_SIZE:
        parse_sizes(argument, options);
        break;
    case OPT_COMPARE:
        options->yardsticks = parse_set(argument, yardsticks);
        break;
    case OPT_PLOT_FORMAT:
        options->plot_format = formats[parse_word(argument, formats)];
        break;
    case OPT_LOSS:
        options->loss_percent = parse_percent(argument, 50);
        break;
    case OPT_LINK_QUEUE:
        options->link_queue_bytes = parse_bytes(argument, 16 * KIB, 64 * MIB);
        break;
    default:
        set_for_device(argument);
    }
}

static void take_value(enum option option, struct argument argument, struct options *options)
{
    const struct {
        uint32_t *field;
        uint32_t least;
        uint32_t most;
    } counts[OPT_OF_DEVICE + 1] = {
        [OPT_PORT] = {&options->port, 0, UINT16_MAX},
        [OPT_ROUNDS] = {&options->rounds, 1, MAX_ROUNDS},
        [OPT_TIME] = {&options->duration_ms, 1, MAX_DURATION_MS},
        [OPT_TIME_LIMIT] = {&options->time_limit_s, 1, MAX_TIME_LIMIT_S},
        [OPT_LINK_RATE] = {&options->link_megabits, 1, 100000},
        [OPT_SENDERS] = {&options->senders, 2, MAX_HOSTS - 1},
        [OPT_QPS] = {&options->qps, 2, MAX_IDLE_QPS},
        [OPT_PROCESSES] = {&options->processes, 2, MAX_TEAM_SIZE},
    };
    const char **const texts[OPT_OF_DEVICE + 1] = {
        [OPT_LISTEN] = &options->listen_address,
        [OPT_CSV] = &options->csv_path,
        [OPT_JSON] = &options->json_path,
        [OPT_PLOTS] = &options->plot_folder,
    };
    if (counts[option].field)
        *counts[option].field = parse_count(argument, counts[option].least, counts[option].most);
    else if (texts[option])
        *texts[option] = argument.value;
    else
        take_choice(option, argument, options);
}

/* Moves past the option and its value. */
static enum option take_option(char ***words, struct options *options)
{
    char *word = *(*words)++;
    if (strcmp(word, "-h") == 0)
        show_help();
    if (word[1] != '-')
        die("unknown option %s; see `anyverbs bench --help`", word);
    char *value = word + 2;
    const char *name = strsep(&value, "=");
    if (is_only_for_programs(name))
        die("--%s is for programs under `anyverbs run`, and would spoil the figures", name);
    const enum option option = find_option(name);
    if (!takes_value(option) && value)
        die("--%s takes no value", name);
    if (option == OPT_HELP)
        show_help();
    if (option == OPT_VERSION)
        exit(puts("anyverbs " ANYVERBS_VERSION) < 0);
    if (!takes_value(option))
        return option;

    if (!value && **words && strncmp(**words, "--", 2) != 0)
        value = *(*words)++;
    if (!value || !value[0])
        die("--%s needs a value; see `anyverbs bench --help`", name);
    take_value(option, (struct argument){name, value}, options);
    return option;
}

static void check_combination(const struct options *options, uint32_t given)
{
    const bool has_peer = options->serves || options->server;
    if (options->serves && options->server)
        die("--serve takes no host; to serve on one address, use --listen");
    for (enum option option = OPT_HELP; options->serves && option < OPT_OF_DEVICE; option++) {
        if (has_member(given, option) && is_for_client(option))
            die("--%s is for the client, not for --serve", option_names[option]);
    }
    if (options->listen_address && !options->serves)
        die("--listen needs --serve");
    if (options->uses_loopback && options->server)
        die("--loopback is for a run without a host");
    if (!has_peer && (has_member(given, OPT_PORT) || has_member(given, OPT_INTERFACE)))
        die("--port and --interface need a host or --serve");
    if (options->server && options->port == 0)
        die("--port 0 is only for --serve, which then prints the port that it took");
    if (has_member(given, OPT_PLOT_FORMAT) && !options->plot_folder)
        die("--plot-format needs --plots");
}

static void complete(struct options *options, uint32_t given)
{
    if (!has_member(given, OPT_BACKEND)) {
        char *named = getenv("ANYVERBS_BACKEND");
        parse_backends((struct argument){"backend", named && named[0] ? named : NULL}, options);
    }
    for (size_t i = 0; !has_member(given, OPT_SUITE) && suite_at(i); i++) {
        if (options->is_quick ? suite_at(i)->is_quick : suite_at(i)->is_default)
            options->suites |= 1U << i;
    }
    if (!has_member(given, OPT_ROUNDS))
        options->rounds = options->is_quick ? 1 : DEFAULT_ROUNDS;
}

void parse_options(char **words, struct options *options)
{
    *options = (struct options){
        .port = DEFAULT_PORT,
        .operations = UINT32_MAX,
        .apis = UINT32_MAX,
        .yardsticks = UINT32_MAX,
        .loss_percent = 1,
        .link_megabits = 400,
        .link_queue_bytes = 256 * KIB,
        .senders = 8,
        .qps = 10000,
        .processes = 64,
        .plot_format = "svg",
    };
    uint32_t given = 0;
    while (*words) {
        if ((*words)[0] == '-')
            given |= 1U << take_option(&words, options);
        else if (options->server)
            die("unexpected '%s'; name one host at most", *words);
        else
            options->server = *words++;
    }
    options->serves = has_member(given, OPT_SERVE);
    options->uses_loopback = has_member(given, OPT_LOOPBACK);
    options->is_quick = has_member(given, OPT_QUICK);
    check_combination(options, given);

    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_check_environment(why, sizeof why) < 0)
        die("%s", why);
    complete(options, given);
}

struct job default_job(const struct options *options, uint32_t usual_duration_ms)
{
    const uint32_t usual = options->is_quick ? usual_duration_ms / 4 : usual_duration_ms;
    struct job job = {
        .duration_ms = options->duration_ms ? options->duration_ms : GREATER(usual, 1),
        .active_qps = 1,
        .time_limit_s = options->time_limit_s,
    };
    if (job.time_limit_s == 0)
        job.time_limit_s = SPARE_TIME_S + 2 * job.duration_ms / 1000;
    for (size_t i = SET_BACKEND + 1; i < SETTING_COUNT; i++)
        SET_TEXT(job.settings[i], "%s", device_option(setting_names[i]));
    return job;
}

#include "measure/tools.h"

#include "base/process.h"
#include "control/channel.h"
#include "hosts/namespaces.h"
#include "measure/bare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LINE_SIZE = 256,
    LOG_SIZE = 4096,
    /* After "Final:" in the output of ucx_perftest. */
    UCX_MEDIAN_COLUMN = 1,
    UCX_RATE_COLUMN = 7,
    /* In the last line of fi_pingpong's. */
    FABRIC_MICROSECONDS_COLUMN = 6,
};

struct tool {
    const char *program;
    const char *package;
    /* Sets variables and writes the arguments. Nothing in them is the peer's text. */
    void (*prepare)(const struct worker *worker, uint16_t port, char line[LINE_SIZE]);
    /* Returns the messages a second, and reports what else the tool has measured. */
    double (*read_result)(const struct job *job, const char *log);
};

static double read_column(const char *line, unsigned column)
{
    line += strspn(line, " \n");
    for (unsigned i = 0; i < column; i++) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    char *end;
    const double value = strtod(line, &end);
    return end == line ? NAN : value;
}

static void prepare_ucx(const struct worker *worker, uint16_t port, char line[LINE_SIZE])
{
    const struct job *job = &worker->job;
    setenv("UCX_TLS", job->transport == VIA_UCX_SM ? "sm" : "tcp", 1);
    if (job->transport == VIA_UCX_TCP)
        setenv("UCX_NET_DEVICES", worker->host.interface, 1);
    const bool is_v6 = address_is_v6(&worker->peer);
    if (is_v6)
        setenv("UCX_TCP_AF_PRIO", "inet6", 1);
    if (is_leader(worker))
        format_into(line, LINE_SIZE, "%s -p %u%s -t %s -s %u -n %u -w %u",
                    address_format(&worker->peer).text, port, is_v6 ? " -6" : "",
                    job->pattern == STREAM ? "tag_bw" : "tag_lat", job->size, job->iterations,
                    job->iterations / 4 + 1);
    else
        format_into(line, LINE_SIZE, "-p %u%s", port, is_v6 ? " -6" : "");
}

static double read_ucx(const struct job *job, const char *log)
{
    static const char label[] = "Final:";
    const char *row = strstr(log, label);
    if (!row)
        return NAN;
    row += strlen(label);
    if (job->pattern == PING_PONG)
        report(LATENCY_MEDIAN, read_column(row, UCX_MEDIAN_COLUMN));
    return read_column(row, UCX_RATE_COLUMN);
}

static void prepare_fabric(const struct worker *worker, uint16_t port, char line[LINE_SIZE])
{
    const struct job *job = &worker->job;
    const bool leads = is_leader(worker);
    setenv("FI_TCP_IFACE", worker->host.interface, 1);
    format_into(line, LINE_SIZE, "%s -S %u -I %u%s -%c %u%s%s",
                job->transport == VIA_FABRIC_SHM ? "-p shm -e rdm" : "-p tcp -e msg", job->size,
                job->iterations, address_is_v6(&worker->peer) ? " -6" : "", leads ? 'P' : 'B', port,
                leads ? " " : "", leads ? address_format(&worker->peer).text : "");
}

static double read_fabric(const struct job *job, const char *log)
{
    (void)job;
    const char *heading = strstr(log, "usec/xfer");
    const char *row = heading ? strchr(heading, '\n') : NULL;
    return row ? 1e6 / read_column(row, FABRIC_MICROSECONDS_COLUMN) : NAN;
}

static const struct tool ucx = {"ucx_perftest", "ucx-utils", prepare_ucx, read_ucx};
static const struct tool fabric = {"fi_pingpong", "libfabric-bin", prepare_fabric, read_fabric};

static bool lists_listener(const char *path, uint16_t port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    char own_port[16];
    SET_TEXT(own_port, ":%04X ", port);
    bool is_listed = false;
    for (char line[LINE_SIZE]; !is_listed && fgets(line, sizeof line, table);)
        is_listed = strstr(line, own_port) && strstr(line, ":0000 0A ");
    fclose(table);
    return is_listed;
}

static void start(const struct tool *tool, const struct worker *worker, uint16_t port,
                  struct command *command)
{
    char line[LINE_SIZE];
    struct reason why;
    tool->prepare(worker, port, line);
    if (!command_start(command, tool->program, line, -1, -1, &why))
        fail_case("%s", why.text);
}

static void finish(struct command *command, char log[LOG_SIZE])
{
    struct reason why;
    if (!command_finish(command, log, LOG_SIZE, &why))
        fail_case("%s", why.text);
}

static void run_server(const struct tool *tool, const struct worker *worker)
{
    const int fd = open_bound_socket(worker, SOCK_STREAM);
    const union address vacant = own_address_of(fd);
    const uint16_t port = address_port(&vacant);
    close(fd);

    struct command command;
    start(tool, worker, port, &command);
    /* A trial connection would be taken for the client. */
    while (!command_has_ended(&command) && !lists_listener("/proc/self/net/tcp", port) &&
           !lists_listener("/proc/self/net/tcp6", port))
        sleep_for(2 * MILLISECOND);
    if (!command_has_ended(&command)) {
        send_number(worker->channel, port);
        receive_number(worker->channel, 0);
    }
    char log[LOG_SIZE];
    finish(&command, log);
    send_number(worker->channel, 0);
}

static void run_client(const struct tool *tool, const struct worker *worker)
{
    struct command command;
    char log[LOG_SIZE];
    start(tool, worker, (uint16_t)receive_number(worker->channel, UINT16_MAX), &command);
    finish(&command, log);
    meet(worker->channel);

    const double rate = tool->read_result(&worker->job, log);
    if (!isfinite(rate) || rate <= 0)
        fail_case("%s printed no result", tool->program);
    report(MESSAGE_RATE, rate / 1e6);
    report(BANDWIDTH, rate * worker->job.size / MIB);
    if (worker->job.pattern == PING_PONG)
        report(LATENCY_MEAN, 1e6 / rate);
}

void measure_with_tool(const struct worker *worker)
{
    const struct tool *tool = worker->job.transport >= VIA_FABRIC_TCP ? &fabric : &ucx;
    char path[PATH_MAX];
    if (!find_program(tool->program, path))
        skip_case("%s is not installed (Debian: %s)", tool->program, tool->package);
    if (worker->job.iterations == 0)
        fail_case("a tool needs a count of iterations");
    if (worker->host.namespace_fd >= 0)
        remount_sysfs(); /* UCX finds its interfaces there */
    take_core(worker, true);
    if (is_leader(worker))
        run_client(tool, worker);
    else
        run_server(tool, worker);
}

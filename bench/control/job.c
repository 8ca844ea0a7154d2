#include "control/job.h"

#include "control/channel.h"
#include "control/worker.h"
#include "hosts/host.h"

#include <anyverbs/anyverbs.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PROTOCOL_MAGIC UINT64_C(0x617662656e63680a) /* "avbench\n" */

enum {
    /* More would need flow control, and the socket would no longer be bare. */
    MAX_UDP_PING_SIZE = 64 * KIB,
    MAX_FRAME_PAYLOAD = 1500,
};

enum field {
    FIELD_TRANSPORT,
    FIELD_PATTERN,
    FIELD_OPERATION,
    FIELD_SIZE,
    FIELD_DURATION,
    FIELD_ITERATIONS,
    FIELD_ACTIVE_QPS,
    FIELD_IDLE_QPS,
    FIELD_TIME_LIMIT,
    FIELD_PORT_BASE,
    FIELD_COUNT,
};

static const struct {
    const char *name;
    uint64_t least;
    uint64_t most;
} ranges[FIELD_COUNT] = {
    [FIELD_TRANSPORT] = {"transport", 0, TRANSPORT_COUNT - 1},
    [FIELD_PATTERN] = {"pattern", 0, PATTERN_COUNT - 1},
    [FIELD_OPERATION] = {"operation", 0, OPERATION_COUNT - 1},
    [FIELD_SIZE] = {"size", 0, MAX_MESSAGE_SIZE},
    [FIELD_DURATION] = {"duration", 1, MAX_DURATION_MS},
    [FIELD_ITERATIONS] = {"count of iterations", 0, MAX_ITERATIONS},
    [FIELD_ACTIVE_QPS] = {"count of active QPs", 1, MAX_ACTIVE_QPS},
    [FIELD_IDLE_QPS] = {"count of idle QPs", 0, MAX_IDLE_QPS},
    [FIELD_TIME_LIMIT] = {"time limit", 1, MAX_TIME_LIMIT_S},
    [FIELD_PORT_BASE] = {"port base", 0, UINT16_MAX},
};

const char *const transport_names[TRANSPORT_COUNT] = {
    [VIA_VERBS] = "verbs",
    [VIA_VAPI] = "VAPI",
    [VIA_TCP] = "bare TCP",
    [VIA_UDP] = "bare UDP",
    [VIA_PACKET] = "bare AF_PACKET",
    [VIA_UCX_TCP] = "UCX tcp",
    [VIA_UCX_SM] = "UCX sm",
    [VIA_FABRIC_TCP] = "libfabric tcp",
    [VIA_FABRIC_SHM] = "libfabric shm",
};

const char *const operation_names[OPERATION_COUNT] = {"SEND", "WRITE", "READ"};

const char *const setting_names[SETTING_COUNT] = {"backend", "progress", "fragment-size",
                                                  "fragment-order", "single-copy"};

static uint64_t own_port_base(void)
{
    return strtoull(device_option("port-base"), NULL, 10);
}

static void list_fields(const struct job *job, uint64_t fields[FIELD_COUNT])
{
    fields[FIELD_TRANSPORT] = job->transport;
    fields[FIELD_PATTERN] = job->pattern;
    fields[FIELD_OPERATION] = job->operation;
    fields[FIELD_SIZE] = job->size;
    fields[FIELD_DURATION] = job->duration_ms;
    fields[FIELD_ITERATIONS] = job->iterations;
    fields[FIELD_ACTIVE_QPS] = job->active_qps;
    fields[FIELD_IDLE_QPS] = job->idle_qps;
    fields[FIELD_TIME_LIMIT] = job->time_limit_s;
    fields[FIELD_PORT_BASE] = own_port_base();
}

static void check_fields(const uint64_t fields[FIELD_COUNT])
{
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (fields[i] < ranges[i].least || fields[i] > ranges[i].most)
            fail_case("the %s is out of range: %" PRIu64, ranges[i].name, fields[i]);
    }
}

bool job_is_possible(const struct job *job)
{
    const bool pings = job->pattern == PING_PONG;
    if (job->idle_qps > 0 && job->transport != VIA_VERBS)
        return false;
    if (uses_device(job)) /* an empty WRITE leaves nothing to spin on */
        return job->size > 0 || !pings || job->operation != OP_WRITE;
    if (job->size == 0 || job->operation == OP_READ)
        return false;
    if (job->operation == OP_WRITE && !(pings && job->transport <= VIA_UDP))
        return false;
    switch (job->transport) {
    case VIA_UDP:
        return !pings || job->size <= MAX_UDP_PING_SIZE;
    case VIA_PACKET:
        return job->size <= MAX_FRAME_PAYLOAD;
    case VIA_FABRIC_TCP:
    case VIA_FABRIC_SHM:
        return pings;
    default:
        return true;
    }
}

/* This opening is the same in every version. */
static void exchange_versions(int channel)
{
    uint64_t theirs[2];
    send_numbers(channel, (const uint64_t[]){PROTOCOL_MAGIC, PROTOCOL_VERSION}, COUNT(theirs));
    receive_numbers(channel, theirs, COUNT(theirs));
    if (theirs[0] != PROTOCOL_MAGIC)
        fail_case("the peer is not anyverbs bench");
    if (theirs[1] != PROTOCOL_VERSION)
        fail_case("the peer speaks version %" PRIu64 " of the control protocol, not %d; use one "
                  "release on both hosts",
                  theirs[1], PROTOCOL_VERSION);
}

void job_send(int channel, const struct job *job)
{
    exchange_versions(channel);
    uint64_t fields[FIELD_COUNT];
    list_fields(job, fields);
    send_numbers(channel, fields, FIELD_COUNT);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        send_bytes(channel, job->settings[i], strlen(job->settings[i]));
}

static void check_setting(const char *name, const char *value)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    char why[ANYVERBS_REASON_SIZE];
    if (value[strspn(value, allowed)] != '\0')
        fail_case("the %s has a character that no value has", name);
    if (value[0] && anyverbs_check_option(name, value, why, sizeof why) < 0)
        fail_case("%s", why);
}

void job_receive(int channel, struct job *job)
{
    exchange_versions(channel);
    uint64_t fields[FIELD_COUNT];
    receive_numbers(channel, fields, FIELD_COUNT);
    check_fields(fields);
    *job = (struct job){
        .transport = (enum transport)fields[FIELD_TRANSPORT],
        .pattern = (enum pattern)fields[FIELD_PATTERN],
        .operation = (enum operation)fields[FIELD_OPERATION],
        .size = (uint32_t)fields[FIELD_SIZE],
        .duration_ms = (uint32_t)fields[FIELD_DURATION],
        .iterations = (uint32_t)fields[FIELD_ITERATIONS],
        .active_qps = (uint32_t)fields[FIELD_ACTIVE_QPS],
        .idle_qps = (uint32_t)fields[FIELD_IDLE_QPS],
        .time_limit_s = (uint32_t)fields[FIELD_TIME_LIMIT],
    };
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        receive_text(channel, job->settings[i], SETTING_SIZE);
        check_setting(setting_names[i], job->settings[i]);
    }
    if (!job_is_possible(job))
        fail_case("%s can't do that", transport_names[job->transport]);
    if (fields[FIELD_PORT_BASE] != own_port_base())
        fail_case("--port-base is %" PRIu64 " on the client and %" PRIu64 " on the server",
                  fields[FIELD_PORT_BASE], own_port_base());
}

void job_apply(const struct job *job)
{
    if (!uses_device(job))
        return;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (!set_device_option(setting_names[i], job->settings[i]) && job->settings[i][0])
            skip_case("the library has no option --%s", setting_names[i]);
    }
    if (job->monitor)
        set_device_option("monitor", job->monitor);
    if (job->wait)
        set_device_option("wait", job->wait);
    if (job->cosched)
        set_device_option("cosched", job->cosched);
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_probe_backend(NULL, NULL, why, sizeof why) < 0)
        skip_case("%s", why);
}

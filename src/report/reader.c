#include "report/reader.h"

#include "core/names.h"
#include "monitor/report_text.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>

/* An object that is being read. After the first fault, what is read no longer matters. */
struct place {
    const json_t *object;
    char path[48];
    struct fault *fault;
};

__attribute__((format(printf, 2, 3))) static void refuse(struct fault *fault, const char *format,
                                                         ...)
{
    if (fault->text[0] != '\0')
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->text, sizeof fault->text, format, arguments);
    va_end(arguments);
    make_printable(fault->text);
}

static void refuse_value(const struct place *place, const char *key, const char *wanted)
{
    if (json_object_get(place->object, key))
        refuse(place->fault, "it is damaged: %s%s is not %s", place->path, key, wanted);
    else
        refuse(place->fault, "it is damaged: %s%s is missing", place->path, key);
}

static bool is_known(const struct place *place, const char *key)
{
    const json_t *value = json_object_get(place->object, key);
    return value && !json_is_null(value);
}

static uint64_t take_number(const struct place *place, const char *key, uint64_t most)
{
    const json_t *value = json_object_get(place->object, key);
    const json_int_t number = json_integer_value(value);
    if (json_is_integer(value) && number >= 0 && (uint64_t)number <= most)
        return (uint64_t)number;
    char wanted[64];
    snprintf(wanted, sizeof wanted, "a whole number from 0 to %" PRIu64, most);
    refuse_value(place, key, wanted);
    return 0;
}

static uint64_t take_count(const struct place *place, const char *key)
{
    return take_number(place, key, INT64_MAX);
}

static uint64_t take_if_known(const struct place *place, const char *key, uint64_t most)
{
    return is_known(place, key) ? take_number(place, key, most) : 0;
}

static bool take_flag(const struct place *place, const char *key)
{
    const json_t *value = json_object_get(place->object, key);
    if (!json_is_boolean(value))
        refuse_value(place, key, "true or false");
    return json_is_true(value);
}

static const char *take_text(const struct place *place, const char *key)
{
    const char *text = json_string_value(json_object_get(place->object, key));
    if (!text)
        refuse_value(place, key, "text");
    return text ? text : "";
}

static void copy_text(const struct place *place, const char *key, char *to, size_t size)
{
    snprintf(to, size, "%s", take_text(place, key));
    mend_utf8(to);
}

/* Returns the place of the word among the three. */
static unsigned take_choice(const struct place *place, const char *key, const char *first,
                            const char *second, const char *third)
{
    const char *word = take_text(place, key);
    if (strcmp(word, first) == 0 || strcmp(word, second) == 0)
        return strcmp(word, first) != 0;
    if (strcmp(word, third) != 0)
        refuse(place->fault, "it is damaged: %s%s is not %s, %s or %s", place->path, key, first,
               second, third);
    return 2;
}

static struct av_port_name take_port(const struct place *place, const char *gid_key,
                                     const char *lid_key)
{
    struct av_port_name port = {.lid = (uint16_t)take_if_known(place, lid_key, UINT16_MAX)};
    if (!is_known(place, gid_key))
        return port;
    const char *text = take_text(place, gid_key);
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) == 1)
        port.gid = av_address_from_ipv4(ipv4.s_addr);
    else if (inet_pton(AF_INET6, text, port.gid.bytes) != 1)
        refuse_value(place, gid_key, "an address");
    return port;
}

static struct av_volume take_volume(const struct place *place, const char *key)
{
    struct place inner = {.object = json_object_get(place->object, key), .fault = place->fault};
    snprintf(inner.path, sizeof inner.path, "%.28s%.16s.", place->path, key);
    const uint64_t messages = take_count(&inner, "messages");
    return (struct av_volume){messages, take_count(&inner, "bytes")};
}

static void take_qp(const struct place *place, struct av_flow_label *label)
{
    /* Names that we don't know end at a value that is called unknown. */
    const char *type = take_text(place, "type");
    label->type = UINT8_MAX;
    while (label->type > 0 && strcmp(av_qp_type_name((enum ibv_qp_type)label->type), type) != 0)
        label->type = label->type > IBV_QPT_XRC_RECV ? IBV_QPT_XRC_RECV : label->type - 1;
    const char *state = take_text(place, "state");
    while (label->state < IBV_QPS_UNKNOWN &&
           strcmp(av_state_name((enum ibv_qp_state)label->state), state) != 0)
        label->state++;
    label->is_closed = take_flag(place, "is_closed");
    label->qp_number = (uint32_t)take_number(place, "qp_number", UINT32_MAX);
    label->port = take_port(place, "gid", "lid");
    label->peer_qp_number = (uint32_t)take_if_known(place, "peer_qp_number", UINT32_MAX);
    label->peer_port = take_port(place, "peer_gid", "peer_lid");
}

static void take_flow(const struct place *place, struct av_flow_figures *flow)
{
    flow->label.kind =
        (uint8_t)(AV_FLOW_OF_QP + take_choice(place, "kind", "qp", "peer", "others"));
    if (flow->label.kind != AV_FLOW_OF_OTHERS)
        take_qp(place, &flow->label);
    flow->label.is_native = take_flag(place, "is_native");
    flow->counts.sent = take_volume(place, "sent");
    flow->counts.received = take_volume(place, "received");
    flow->counts.sent_unseen = take_volume(place, "sent_unseen");
    flow->counts.received_unseen = take_volume(place, "received_unseen");
    flow->counts.retries = take_if_known(place, "retries", INT64_MAX);
    flow->counts.errors = take_count(place, "errors");
}

static void take_region(const struct place *place, struct av_region_figures *region, bool is_timed)
{
    copy_text(place, "name", region->name, sizeof region->name);
    region->visits = take_count(place, "visits");
    region->elapsed = take_count(place, "elapsed_ns");
    region->waiting = is_timed ? take_number(place, "waiting_ns", region->elapsed) : 0;
}

static size_t take_length(const struct place *place, const char *key)
{
    const json_t *list = json_object_get(place->object, key);
    if (!json_is_array(list))
        refuse_value(place, key, "a list");
    return json_array_size(list);
}

static struct place item_of(const struct place *place, const char *key, size_t index)
{
    struct place item = {.object = json_array_get(json_object_get(place->object, key), index),
                         .fault = place->fault};
    snprintf(item.path, sizeof item.path, "%s[%zu].", key, index);
    return item;
}

static void take_lists(const struct place *place, struct av_figures *figures)
{
    for (size_t i = 0; i < take_length(place, "regions") && place->fault->text[0] == '\0'; i++) {
        const struct place item = item_of(place, "regions", i);
        struct av_region_figures region = {0};
        take_region(&item, &region, figures->timing != AV_TIMING_NONE);
        figures->regions = grow(figures->regions, i, sizeof region);
        figures->regions[figures->region_count++] = region;
    }
    for (size_t i = 0; i < take_length(place, "flows") && place->fault->text[0] == '\0'; i++) {
        const struct place item = item_of(place, "flows", i);
        struct av_flow_figures flow = {0};
        take_flow(&item, &flow);
        figures->flows = grow(figures->flows, i, sizeof flow);
        figures->flows[figures->flow_count++] = flow;
    }
}

static void take_identity(const struct place *place, struct av_identity_figures *identity)
{
    copy_text(place, "host", identity->host, sizeof identity->host);
    copy_text(place, "command", identity->command, sizeof identity->command);
    copy_text(place, "job", identity->job, sizeof identity->job);
    copy_text(place, "backend", identity->backend, sizeof identity->backend);
    identity->rank = is_known(place, "rank") ? (int32_t)take_number(place, "rank", INT32_MAX) : -1;
    identity->job_size = (int32_t)take_if_known(place, "job_size", INT32_MAX);
    identity->started_at = take_count(place, "started_at_ns");
}

static void take_report(const struct place *place, struct av_figures *figures)
{
    const char *format = json_string_value(json_object_get(place->object, "format"));
    if (!format || strcmp(format, AV_REPORT_FORMAT) != 0)
        refuse(place->fault, "it is no file of `anyverbs run --report`: its format is not \"%s\"",
               AV_REPORT_FORMAT);
    const uint64_t version = take_count(place, "version");
    if (version == 0)
        refuse_value(place, "version", "1 or more");
    if (version > AV_REPORT_VERSION)
        refuse(place->fault,
               "it has version %" PRIu64 ", and this anyverbs reads version %d; use a newer one",
               version, AV_REPORT_VERSION);

    figures->pid = (int32_t)take_number(place, "pid", INT32_MAX);
    take_identity(place, &figures->identity);
    figures->taken_at = take_count(place, "taken_at_ns");
    figures->has_exited = take_flag(place, "has_exited");
    figures->timing = (enum av_timing)take_choice(place, "timing", "none", "estimated", "exact");
    figures->elapsed = take_count(place, "elapsed_ns");
    if (figures->timing != AV_TIMING_NONE)
        figures->waiting = take_number(place, "waiting_ns", figures->elapsed);
    figures->cpu = take_count(place, "cpu_ns");
    figures->knows_run_queue = is_known(place, "run_queue_ns");
    figures->run_queue = take_if_known(place, "run_queue_ns", INT64_MAX);
    figures->mpi_calls = take_count(place, "mpi_calls");
    take_lists(place, figures);
}

static bool starts_with(const char *bytes, size_t length, const char *mark)
{
    return length >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

static json_t *parse(const char *bytes, size_t length, struct fault *fault)
{
    const size_t skipped = starts_with(bytes, length, "\xef\xbb\xbf") ? 3 : 0;
    json_error_t error;
    json_t *root = json_loadb(bytes + skipped, length - skipped, JSON_ALLOW_NUL, &error);
    if (root)
        return root;
    /* A character that is cut in two is refused where it begins. */
    const size_t unread = json_error_code(&error) == json_error_invalid_utf8 ? 3 : 0;
    if (length == skipped)
        refuse(fault, "it is empty");
    else if (starts_with(bytes, length, "\xff\xfe") || starts_with(bytes, length, "\xfe\xff"))
        refuse(fault, "it is in UTF-16, not UTF-8");
    else if (bytes[skipped] == '{' && (size_t)error.position + unread >= length - skipped)
        refuse(fault, "it is cut off after %zu bytes", length);
    else
        refuse(fault, "it is damaged: line %d is no JSON: %s", error.line, error.text);
    return NULL;
}

bool read_report(const char *bytes, size_t length, struct av_figures *figures, struct fault *fault)
{
    fault->text[0] = '\0';
    json_t *root = parse(bytes, length, fault);
    if (!root)
        return false;
    struct av_figures read = {0};
    take_report(&(struct place){.object = root, .fault = fault}, &read);
    json_decref(root);
    if (fault->text[0] != '\0') {
        av_figures_free(&read);
        return false;
    }
    *figures = read;
    return true;
}

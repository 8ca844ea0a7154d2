#include "monitor/report_text.h"

#include "core/names.h"
#include "util/utf8.h"

#include <inttypes.h>

/* An object that is being printed. */
struct object {
    FILE *stream;
    const char *separator;
    bool has_keys;
};

static void print_key(struct object *object, const char *key)
{
    fprintf(object->stream, "%s\"%s\": ", object->has_keys ? object->separator : "", key);
    object->has_keys = true;
}

static void print_text(struct object *object, const char *key, const char *text)
{
    print_key(object, key);
    fputc('"', object->stream);
    while (*text != '\0') {
        const size_t length = av_utf8_length(text);
        if (length == 0)
            fputc('?', object->stream);
        else if (*text == '"' || *text == '\\')
            fprintf(object->stream, "\\%c", *text);
        else if ((unsigned char)*text < ' ' || *text == '\x7f')
            fprintf(object->stream, "\\u%04x", (unsigned)*text);
        else
            fwrite(text, 1, length, object->stream);
        text += length > 0 ? length : 1;
    }
    fputc('"', object->stream);
}

static void print_word(struct object *object, const char *key, const char *word)
{
    print_key(object, key);
    fputs(word, object->stream);
}

static void print_flag(struct object *object, const char *key, bool flag)
{
    print_word(object, key, flag ? "true" : "false");
}

/* Readers have signed integers. */
static void print_number(struct object *object, const char *key, uint64_t number)
{
    print_key(object, key);
    fprintf(object->stream, "%" PRIu64, number < INT64_MAX ? number : INT64_MAX);
}

static void print_if_known(struct object *object, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        print_number(object, key, number);
    else
        print_word(object, key, "null");
}

static void print_port(struct object *object, const char *gid_key, const char *lid_key,
                       const struct av_port_name *port)
{
    if (av_address_equal(&port->gid, &(struct av_address){{0}}))
        print_word(object, gid_key, "null");
    else
        print_text(object, gid_key, av_address_format(&port->gid).text);
    print_if_known(object, lid_key, port->lid != 0, port->lid);
}

static void print_volume(struct object *object, const char *key, struct av_volume volume)
{
    struct object inner = {.stream = object->stream, .separator = ", "};
    print_word(object, key, "{");
    print_number(&inner, "messages", volume.messages);
    print_number(&inner, "bytes", volume.bytes);
    fputc('}', object->stream);
}

static void print_flow(FILE *stream, const struct av_flow_figures *flow)
{
    const struct av_flow_label *label = &flow->label;
    struct object object = {.stream = stream, .separator = ", "};
    print_text(&object, "kind",
               label->kind == AV_FLOW_OF_QP     ? "qp"
               : label->kind == AV_FLOW_OF_PEER ? "peer"
                                                : "others");
    if (label->kind == AV_FLOW_OF_QP || label->kind == AV_FLOW_OF_PEER) {
        print_text(&object, "type", av_qp_type_name((enum ibv_qp_type)label->type));
        print_text(&object, "state", av_state_name((enum ibv_qp_state)label->state));
        print_flag(&object, "is_closed", label->is_closed);
        print_number(&object, "qp_number", label->qp_number);
        print_port(&object, "gid", "lid", &label->port);
        print_if_known(&object, "peer_qp_number", label->peer_qp_number != 0,
                       label->peer_qp_number);
        print_port(&object, "peer_gid", "peer_lid", &label->peer_port);
    }
    print_flag(&object, "is_native", label->is_native);
    print_volume(&object, "sent", flow->counts.sent);
    print_volume(&object, "received", flow->counts.received);
    print_volume(&object, "sent_unseen", flow->counts.sent_unseen);
    print_volume(&object, "received_unseen", flow->counts.received_unseen);
    print_if_known(&object, "retries", !label->is_native, flow->counts.retries);
    print_number(&object, "errors", flow->counts.errors);
}

static void print_region(FILE *stream, const struct av_region_figures *region, bool is_timed)
{
    struct object object = {.stream = stream, .separator = ", "};
    print_text(&object, "name", region->name);
    print_number(&object, "visits", region->visits);
    print_number(&object, "elapsed_ns", region->elapsed);
    print_if_known(&object, "waiting_ns", is_timed, region->waiting);
}

static void print_identity(struct object *object, const struct av_identity_figures *identity)
{
    print_text(object, "host", identity->host);
    print_text(object, "command", identity->command);
    print_text(object, "job", identity->job);
    print_text(object, "backend", identity->backend);
    print_if_known(object, "rank", identity->rank >= 0, (uint64_t)identity->rank);
    print_if_known(object, "job_size", identity->job_size > 0, (uint64_t)identity->job_size);
    print_number(object, "started_at_ns", identity->started_at);
}

void av_report_print(FILE *stream, const struct av_figures *figures)
{
    const bool is_timed = figures->timing != AV_TIMING_NONE;
    struct object object = {.stream = stream, .separator = ",\n  "};
    fputs("{\n  ", stream);
    print_text(&object, "format", AV_REPORT_FORMAT);
    print_number(&object, "version", AV_REPORT_VERSION);
    print_number(&object, "pid", (uint32_t)figures->pid);
    print_identity(&object, &figures->identity);
    print_number(&object, "taken_at_ns", figures->taken_at);
    print_flag(&object, "has_exited", figures->has_exited);
    print_text(&object, "timing",
               figures->timing == AV_TIMING_MPI ? "exact"
               : is_timed                       ? "estimated"
                                                : "none");
    print_number(&object, "elapsed_ns", figures->elapsed);
    print_if_known(&object, "waiting_ns", is_timed, figures->waiting);
    print_number(&object, "cpu_ns", figures->cpu);
    print_if_known(&object, "run_queue_ns", figures->knows_run_queue, figures->run_queue);
    print_number(&object, "mpi_calls", figures->mpi_calls);

    print_word(&object, "regions", "[");
    for (size_t i = 0; i < figures->region_count; i++) {
        fputs(i == 0 ? "\n    {" : ",\n    {", stream);
        print_region(stream, &figures->regions[i], is_timed);
        fputc('}', stream);
    }
    fputs(figures->region_count > 0 ? "\n  ]" : "]", stream);

    print_word(&object, "flows", "[");
    for (size_t i = 0; i < figures->flow_count; i++) {
        fputs(i == 0 ? "\n    {" : ",\n    {", stream);
        print_flow(stream, &figures->flows[i]);
        fputc('}', stream);
    }
    fputs(figures->flow_count > 0 ? "\n  ]\n}\n" : "]\n}\n", stream);
}

#include "inject/spec.h"

#include "core/names.h"
#include "util/spelling.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

static const struct {
    const char *name;
    int usual_error; /* 0 if it takes none */
} faults[AV_FAULTS] = {
    [AV_FAULT_DROP] = {"drop", 0},
    [AV_FAULT_CORRUPT] = {"corrupt", 0},
    [AV_FAULT_DUPLICATE] = {"duplicate", 0},
    [AV_FAULT_REORDER] = {"reorder", 0},
    [AV_FAULT_DELAY] = {"delay", 0},
    [AV_FAULT_RATE] = {"rate", 0},
    [AV_FAULT_REQUEST] = {"request", IBV_WC_RETRY_EXC_ERR},
    [AV_FAULT_RNR] = {"rnr", 0},
    [AV_FAULT_LOSE] = {"lose", 0},
    [AV_FAULT_BREAK] = {"break", 0},
    [AV_FAULT_PORT_DOWN] = {"port-down", 0},
    [AV_FAULT_PORT_UP] = {"port-up", 0},
    [AV_FAULT_FATAL] = {"fatal", 0},
    [AV_FAULT_OF_CALL + AV_CALL_OPEN_DEVICE] = {"ibv_open_device", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_QUERY_DEVICE] = {"ibv_query_device", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_QUERY_PORT] = {"ibv_query_port", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_QUERY_GID] = {"ibv_query_gid", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_QUERY_PKEY] = {"ibv_query_pkey", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_ALLOC_PD] = {"ibv_alloc_pd", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_DEALLOC_PD] = {"ibv_dealloc_pd", EBUSY},
    [AV_FAULT_OF_CALL + AV_CALL_ALLOC_TD] = {"ibv_alloc_td", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_OPEN_XRCD] = {"ibv_open_xrcd", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_REG_MR] = {"ibv_reg_mr", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_DEREG_MR] = {"ibv_dereg_mr", EBUSY},
    [AV_FAULT_OF_CALL + AV_CALL_REREG_MR] = {"ibv_rereg_mr", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_ALLOC_MW] = {"ibv_alloc_mw", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_ALLOC_DM] = {"ibv_alloc_dm", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_CREATE_COMP_CHANNEL] = {"ibv_create_comp_channel", EMFILE},
    [AV_FAULT_OF_CALL + AV_CALL_CREATE_CQ] = {"ibv_create_cq", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_RESIZE_CQ] = {"ibv_resize_cq", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_DESTROY_CQ] = {"ibv_destroy_cq", EBUSY},
    [AV_FAULT_OF_CALL + AV_CALL_REQ_NOTIFY_CQ] = {"ibv_req_notify_cq", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_POLL_CQ] = {"ibv_poll_cq", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_CREATE_QP] = {"ibv_create_qp", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_OPEN_QP] = {"ibv_open_qp", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_MODIFY_QP] = {"ibv_modify_qp", EINVAL},
    [AV_FAULT_OF_CALL + AV_CALL_QUERY_QP] = {"ibv_query_qp", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_DESTROY_QP] = {"ibv_destroy_qp", EBUSY},
    [AV_FAULT_OF_CALL + AV_CALL_CREATE_SRQ] = {"ibv_create_srq", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_MODIFY_SRQ] = {"ibv_modify_srq", EINVAL},
    [AV_FAULT_OF_CALL + AV_CALL_QUERY_SRQ] = {"ibv_query_srq", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_DESTROY_SRQ] = {"ibv_destroy_srq", EBUSY},
    [AV_FAULT_OF_CALL + AV_CALL_CREATE_AH] = {"ibv_create_ah", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_DESTROY_AH] = {"ibv_destroy_ah", EIO},
    [AV_FAULT_OF_CALL + AV_CALL_ATTACH_MCAST] = {"ibv_attach_mcast", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_POST_SEND] = {"ibv_post_send", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_POST_RECV] = {"ibv_post_recv", ENOMEM},
    [AV_FAULT_OF_CALL + AV_CALL_POST_SRQ_RECV] = {"ibv_post_srq_recv", ENOMEM},
};

struct parser {
    struct av_spec spec;
    bool has_seed;
    bool has[AV_FAULT_OF_CALL];
};

const char *av_fault_name(enum av_fault fault)
{
    return faults[fault].name;
}

enum av_fault av_fault_named(const char *name)
{
    enum av_fault fault = 0;
    while (fault < AV_FAULTS && strcasecmp(name, faults[fault].name) != 0)
        fault++;
    return fault;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Ends `text` at the first `separator`, and returns what followed it, or NULL. */
static char *split(char *text, char separator)
{
    char *rest = strchr(text, separator);
    if (!rest)
        return NULL;
    *rest = '\0';
    return trim(rest + 1);
}

static int read_status(const char *name, int *status, struct av_reason *why)
{
    if (strncasecmp(name, "IBV_WC_", strlen("IBV_WC_")) == 0)
        name += strlen("IBV_WC_");
    struct av_guess guess = {.typed = name, .typed_length = strlen(name)};
    for (*status = IBV_WC_SUCCESS + 1; *status <= IBV_WC_GENERAL_ERR; ++*status) {
        if (strcasecmp(name, av_status_name((enum ibv_wc_status) * status)) == 0)
            return 0;
        av_guess_offer(&guess, av_status_name((enum ibv_wc_status) * status));
    }
    if (guess.best)
        return av_fail(why, EINVAL, "no such error status; did you mean %s?", guess.best);
    return av_fail(why, EINVAL, "use an error of enum ibv_wc_status, such as REM_ACCESS_ERR");
}

static int read_errno(const char *name, int *error, struct av_reason *why)
{
    for (*error = 1; *error <= EHWPOISON; ++*error)
        if (strcasecmp(name, av_errno_name(*error).text) == 0)
            return 0;
    return av_fail(why, EINVAL, "use the name of an errno, such as ENOMEM, EINVAL or EIO");
}

static int add_rule(struct av_spec *spec, enum av_fault fault, char *value, struct av_reason *why)
{
    if (spec->rule_count == AV_MOST_RULES)
        return av_fail(why, EINVAL, "at most %d items can choose requests or calls", AV_MOST_RULES);
    struct av_rule *rule = &spec->rules[spec->rule_count++];
    *rule = (struct av_rule){.fault = fault, .error = faults[fault].usual_error};
    const char *error_name = rule->error ? split(value, ':') : NULL;
    const int error = av_read_selection(trim(value), &rule->which, why);
    if (error || !error_name)
        return error;
    return fault == AV_FAULT_REQUEST ? read_status(error_name, &rule->error, why)
                                     : read_errno(error_name, &rule->error, why);
}

static bool is_moment(enum av_fault fault)
{
    return fault >= AV_FAULT_PORT_DOWN && fault <= AV_FAULT_FATAL;
}

static int take_fault(struct parser *parser, enum av_fault fault, char *value,
                      struct av_reason *why)
{
    struct av_wire_spec *wire = &parser->spec.wire;
    if (fault > AV_FAULT_RATE && !is_moment(fault))
        return add_rule(&parser->spec, fault, value, why);
    if (parser->has[fault])
        return av_fail(why, EINVAL, "it is given twice");
    parser->has[fault] = true;
    if (is_moment(fault))
        return av_read_moment(value, &parser->spec.moments[fault - AV_FAULT_PORT_DOWN], why);
    if (fault == AV_FAULT_DELAY)
        return av_read_delay(value, &wire->least_delay, &wire->most_delay, why);
    if (fault == AV_FAULT_RATE)
        return av_read_rate(value, &wire->bits_per_second, why);
    return av_read_chance(value, &wire->chances[fault], why);
}

static int take_seed(struct parser *parser, const char *value, struct av_reason *why)
{
    if (parser->has_seed)
        return av_fail(why, EINVAL, "it is given twice");
    parser->has_seed = true;
    return av_read_seed(value, &parser->spec.wire.seed, why);
}

static int refuse_key(const char *key, struct av_reason *why)
{
    struct av_guess guess = {.typed = key, .typed_length = strlen(key)};
    av_guess_offer(&guess, "seed");
    for (enum av_fault fault = 0; fault < AV_FAULTS; fault++)
        av_guess_offer(&guess, faults[fault].name);
    if (guess.best)
        return av_fail(why, EINVAL, "unknown fault '%.40s'; did you mean %s?", key, guess.best);
    return av_fail(why, EINVAL,
                   "unknown fault '%.40s'; use drop, corrupt, duplicate, reorder, delay, rate, "
                   "seed, request, rnr, lose, break, port-down, port-up, fatal, or a call such as "
                   "ibv_reg_mr",
                   key);
}

static int take_item(struct parser *parser, char *item, struct av_reason *why)
{
    char *value = split(item, '=');
    const char *key = trim(item);
    const enum av_fault fault = av_fault_named(key);
    const bool is_seed = strcasecmp(key, "seed") == 0;
    if (fault == AV_FAULTS && !is_seed)
        return refuse_key(key, why);
    char now[] = "now";
    char nothing[] = "";
    if (!value)
        value = is_moment(fault) ? now : nothing;
    struct av_reason valid;
    if ((is_seed ? take_seed(parser, value, &valid) : take_fault(parser, fault, value, &valid)) < 0)
        return av_fail(why, EINVAL, "for %s, %s", key, valid.text);
    return 0;
}

int av_spec_parse(const char *text, struct av_spec *spec, struct av_reason *why)
{
    char copy[AV_LONGEST_SPEC + 1];
    if (strlen(text) > AV_LONGEST_SPEC)
        return av_fail(why, EINVAL, "too long; use at most %d characters", AV_LONGEST_SPEC);
    memcpy(copy, text, strlen(text) + 1);

    struct parser parser = {.spec.wire.seed = 1};
    char *item = trim(copy);
    if (strcasecmp(item, "off") == 0 || strcasecmp(item, "none") == 0)
        item = NULL;
    for (char *rest; item; item = rest) {
        rest = split(item, ',');
        const int error = item[0] ? take_item(&parser, item, why) : 0;
        if (error)
            return error;
    }
    *spec = parser.spec;
    return 0;
}

int av_inject_check(const char *text, struct av_reason *why)
{
    struct av_spec spec;
    return av_spec_parse(text, &spec, why);
}

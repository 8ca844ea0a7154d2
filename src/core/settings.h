/* The options, as read from the ANYVERBS_* variables. */
#ifndef AV_CORE_SETTINGS_H
#define AV_CORE_SETTINGS_H

#include "core/log.h"

#include <anyverbs/anyverbs.h>
#include <limits.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

enum av_progress_mode {
    AV_PROGRESS_AUTO,
    AV_PROGRESS_PER_QP,
    AV_PROGRESS_SHARED,
};

enum av_fragment_order {
    AV_ORDER_AUTO,
    AV_ORDER_REVERSE,
    AV_ORDER_FORWARD,
};

struct av_settings {
    char backend[16];                      /* "auto" or a name; the front looks it up */
    char interface[IF_NAMESIZE];           /* empty: choose one */
    char device_name[64];                  /* "anyverbs0" */
    char hosts_file[PATH_MAX];             /* empty: none */
    enum av_progress_mode progress;        /* auto */
    uint32_t fragment_bytes;               /* 0: the backend's best */
    enum av_fragment_order fragment_order; /* auto */
    int family;                            /* of the address; AF_UNSPEC: either */
    bool avoids_single_copy;
    uint32_t patience_ms;        /* the least wait for a silent peer; 5000 */
    uint16_t port_base;          /* 21000 */
    char capture_file[PATH_MAX]; /* empty: none */
    uint32_t capture_snap_bytes;
    uint64_t capture_limit_bytes;
    /* As typed, and known to be valid. */
    char log[PATH_MAX];
    char check[256];
    char inject[1024];       /* empty: none */
    char key_file[PATH_MAX]; /* empty: none */
};

static inline bool av_settings_capture(const struct av_settings *settings)
{
    return settings->capture_file[0] != '\0';
}

/* Returns 0, or -EINVAL with the variable, its value and the valid ones in `why`. Warns, once in
 * the life of the process, of a variable that is no option. */
int av_settings_read(struct av_settings *settings, struct av_reason *why);

/* NULL past the last option. */
const struct anyverbs_option *av_option_at(size_t index);

/* These return 0 or a negative errno. */
int av_option_check(const char *name, const char *value, struct av_reason *why);
int av_settings_check_names(struct av_reason *why);

#endif

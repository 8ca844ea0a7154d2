#include "cli/privilege.h"

#include "cli/report.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static bool net_raw_survives_exec(void)
{
    const bool is_root = geteuid() == 0 && !(prctl(PR_GET_SECUREBITS, 0, 0, 0, 0) & SECBIT_NOROOT);
    return is_root || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_NET_RAW, 0, 0) == 1;
}

static void set_capabilities(struct capabilities *capabilities)
{
    if (syscall(SYS_capset, &capabilities->header, capabilities->sets) < 0)
        die(EXIT_OWN_ERROR, "can't set CAP_NET_RAW aside: %s", strerror(errno));
}

int probe_as_program(const char *backend, const char **chosen, char why[ANYVERBS_REASON_SIZE])
{
    struct capabilities held = {.header.version = _LINUX_CAPABILITY_VERSION_3};
    const bool holds_net_raw = syscall(SYS_capget, &held.header, held.sets) == 0 &&
                               (held.sets[0].effective & CAP_TO_MASK(CAP_NET_RAW));
    if (!holds_net_raw || net_raw_survives_exec())
        return anyverbs_probe_backend(backend, chosen, why, ANYVERBS_REASON_SIZE);

    struct capabilities inherited = held;
    inherited.sets[0].effective &= ~(__u32)CAP_TO_MASK(CAP_NET_RAW);
    set_capabilities(&inherited);
    const int status = anyverbs_probe_backend(backend, chosen, why, ANYVERBS_REASON_SIZE);
    set_capabilities(&held);

    if (status < 0 && anyverbs_probe_backend(backend, NULL, NULL, 0) == 0)
        snprintf(why, ANYVERBS_REASON_SIZE,
                 "anyverbs has CAP_NET_RAW, but the program would not inherit it. Make it ambient: "
                 "sudo setpriv --reuid $(id -u) --regid $(id -g) --init-groups "
                 "--inh-caps +net_raw --ambient-caps +net_raw anyverbs run ...");
    return status;
}

/* Two ranks on one core must switch for every message. On two they can run at the same time, and
 * soon do. The kernel has no reason to part them while all cores are equally busy. */
#include "wait/doze.h"

#define REVIEW_INTERVAL (3 * AV_MILLISECOND)

enum {
    /* With fewer in that time, switching costs less than moving. */
    SWITCHES_WORTH_PARTING = 6
};

/* The kernel moves a thread at once if it may not stay, and leaves it there afterwards. */
static bool leave_peers(const struct av_parting *parting)
{
    cpu_set_t allowed;
    cpu_set_t free;
    const int own = sched_getcpu();
    if (own < 0 || !CPU_ISSET((size_t)own, &parting->peers_cores) ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        parting->peers >= (unsigned)CPU_COUNT(&allowed))
        return false;
    CPU_AND(&free, &allowed, &parting->peers_cores);
    CPU_XOR(&free, &allowed, &free);
    if (sched_setaffinity(0, sizeof free, &free) != 0)
        return false;
    (void)sched_setaffinity(0, sizeof allowed, &allowed);
    return true;
}

static void ask_lanes(struct av_parting *parting, av_time now)
{
    parting->asked_at = now;
    parting->peers = 0;
    CPU_ZERO(&parting->peers_cores);
}

bool av_parting_consider(struct av_parting *parting, av_time now)
{
    if (parting->asked_at) {
        parting->asked_at = 0;
        if (!leave_peers(parting))
            return false;
        /* So that the peers learn of it. */
        ask_lanes(parting, now);
        return true;
    }
    parting->switches++;
    if (now < parting->reviewed_at + REVIEW_INTERVAL)
        return false;
    if (parting->switches * REVIEW_INTERVAL >=
        SWITCHES_WORTH_PARTING * (now - parting->reviewed_at))
        ask_lanes(parting, now);
    parting->switches = 0;
    parting->reviewed_at = now;
    return false;
}

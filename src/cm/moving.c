#include "cm/moving.h"

#include "cm/connection.h"
#include "cm/id.h"
#include "cm/search.h"
#include "core/absence.h"
#include "core/lock.h"
#include "core/moving.h"
#include "core/numbers.h"
#include "core/system.h"
#include "core/text.h"

#define REPEAT_AFTER (50 * AV_MILLISECOND)
/* As long as a host that is silent on its tie gets, in units of the patience. */
enum {
    PATIENCE_WITH_COMPANIONS = 128
};

/* Under the agent's lock, which a pause and a resume hold throughout. */
static uint32_t absence_seconds;
static bool has_companions;

static struct av_cm_peer *peer_of(struct av_table_entry *entry)
{
    return AV_CONTAINER(entry, struct av_cm_peer, in_manager);
}

static struct av_cm_id *id_of(struct av_table_entry *entry)
{
    return AV_CONTAINER(entry, struct av_cm_id, by_handle);
}

/* Returns one whose answer is needed, or NULL. One that is away itself can't give any. */
static const struct av_cm_peer *tell_peers(struct av_cm_manager *manager, bool sends, av_time now)
{
    const struct av_cm_peer *awaited = NULL;
    AV_TABLE_ALL (entry, &manager->peers) {
        struct av_cm_peer *peer = peer_of(entry);
        if (peer->knows_of_leave)
            continue;
        if (sends)
            av_cm_peer_probe(peer, absence_seconds);
        if (peer->users > 0 && now >= peer->away_until)
            awaited = peer;
    }
    return awaited;
}

static int await_peers(struct av_cm_manager *manager, struct av_reason *why)
{
    const av_time deadline = av_clock() + AV_LONGEST_LEAVING;
    AV_TABLE_ALL (entry, &manager->peers)
        peer_of(entry)->knows_of_leave = false;
    for (av_time sends_at = 0;; av_nap()) {
        av_cm_catch_up();
        const av_time now = av_clock();
        const struct av_cm_peer *awaited = tell_peers(manager, now >= sends_at, now);
        if (!awaited)
            return 0;
        if (now >= deadline)
            return av_fail(why, ETIMEDOUT,
                           "the rdma_cm peer at %s doesn't answer: it is stopped or cut off",
                           av_address_format(&awaited->place.gid).text);
        if (now >= sends_at)
            sends_at = now + REPEAT_AFTER;
    }
}

/* Tells every peer that a broken tie is not our end. */
static int take_leave(uint32_t seconds, struct av_reason *why)
{
    struct av_cm_agent *agent = av_cm_agent();
    absence_seconds = seconds;
    /* On roce the endpoints refuse to pause. */
    return agent && !av_node_packets(agent->node) ? await_peers(&agent->manager, why) : 0;
}

/* Closes ties, lookups, doors and the claims of ports. */
static void withdraw(bool is_with_peers)
{
    struct av_cm_agent *agent = av_cm_agent();
    has_companions = is_with_peers;
    if (!agent)
        return;
    AV_TABLE_ALL (entry, &agent->manager.peers)
        peer_of(entry)->outlives_ties = true;
    av_cm_callers_close();
    av_cm_searches_withdraw();
    AV_TABLE_ALL (entry, &agent->ids) {
        struct av_cm_id *id = id_of(entry);
        av_cm_binding_withdraw(&id->binding);
        if (id->door)
            av_cm_door_close(id->door);
        id->door = NULL;
    }
}

/* Its connections don't need the port, so only a listener has lost anything if that is taken. */
static void reopen(struct av_cm_id *id)
{
    int error = av_cm_binding_return(&id->binding);
    if (id->state != AV_CM_ID_LISTENING)
        return;
    if (!error)
        error = av_cm_door_open(&id->source, &id->door);
    if (error)
        av_warn("the listener at rdma_cm port %u can't be found where this process now runs: %s",
                id->source.port, av_error_format(-error).text);
}

static void greet_peers(struct av_cm_manager *manager, bool may_be_away)
{
    const av_time grace =
        AV_MIN(absence_seconds * AV_SECOND, PATIENCE_WITH_COMPANIONS * manager->patience);
    AV_TABLE_ALL (entry, &manager->peers) {
        struct av_cm_peer *peer = peer_of(entry);
        /* One that left after us could not say so. Its first probe ends this. */
        if (may_be_away)
            peer->away_until = AV_MAX(peer->away_until, av_clock() + grace);
        av_cm_peer_probe(peer, 0);
    }
}

static void come_back(bool has_withdrawn)
{
    struct av_cm_agent *agent = av_cm_agent();
    if (agent && has_withdrawn) {
        AV_TABLE_ALL (entry, &agent->ids)
            reopen(id_of(entry));
    }
    if (agent && !av_node_packets(agent->node))
        greet_peers(&agent->manager, has_withdrawn && has_companions);
}

static int pause_locked(uint32_t seconds, bool is_with_peers, struct av_reason *why)
{
    if (av_cm_is_at_rest())
        return av_fail(why, EALREADY, "the process is paused already");
    int error = take_leave(seconds, why);
    if (!error)
        error = av_moving_pause(seconds, is_with_peers, why);
    if (error) {
        come_back(false);
        return error;
    }
    withdraw(is_with_peers);
    av_cm_begin_rest();
    return 0;
}

int av_cm_pause_process(uint32_t seconds, bool is_with_peers, struct av_reason *why)
{
    if (seconds == 0 || seconds > AV_LONGEST_ABSENCE_SECONDS)
        return av_fail(why, EINVAL, "a pause can last from 1 to %d seconds, not %u",
                       AV_LONGEST_ABSENCE_SECONDS, seconds);
    av_cm_lock_even_at_rest();
    const int error = pause_locked(seconds, is_with_peers, why);
    av_cm_unlock();
    return error;
}

int av_cm_resume_process(av_backend_chooser *choose, const char *interface, const char *backend,
                         struct av_reason *why)
{
    av_cm_lock_even_at_rest();
    const int error = av_cm_is_at_rest() ? av_moving_resume(choose, interface, backend, why)
                                         : av_fail(why, EINVAL, "the process is not paused");
    if (!error) {
        come_back(true);
        av_cm_end_rest();
    }
    av_cm_unlock();
    return error;
}

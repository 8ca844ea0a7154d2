/* A listener, a client, or both on one channel, for one connection. */
#include "life.h"

#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

enum {
    PORT = 7471,
    RESOLVE_MS = 20000,
    MOST_ACCEPTED = 8,
};

struct party {
    struct rdma_event_channel *channel;
    struct rdma_cm_id *listener, *client;
    struct rdma_cm_id *accepted[MOST_ACCEPTED];
    size_t accepted_count;
    bool listens, calls;
    unsigned established, disconnected;
    struct sockaddr_in name;
};

static struct test_side *waiting_side;

void announce_listening_to(struct test_side *side)
{
    waiting_side = side;
}

static unsigned count_ends(const struct party *party)
{
    return party->listens + party->calls;
}

static bool give_qp(struct rdma_cm_id *id)
{
    /* Made anew for each try, since librdmacm leaves its CQs in them. */
    DO(rdma_create_qp(id, NULL,
                      &(struct ibv_qp_init_attr){.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC}));
    return true;
}

/* For calls that librdmacm leaves half done when they fail. */
static bool has_one_try(const char *call, int result)
{
    if (result != 0)
        may_retry(call, errno);
    return result == 0;
}

static bool welcome(struct party *party, struct rdma_cm_id *id)
{
    CHECK(party->accepted_count < MOST_ACCEPTED);
    party->accepted[party->accepted_count++] = id;
    return give_qp(id) && has_one_try("rdma_accept", rdma_accept(id, NULL));
}

static bool react(struct party *party, const struct rdma_cm_event *event)
{
    switch (event->event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        DO(rdma_resolve_route(event->id, RESOLVE_MS));
        return true;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        if (!give_qp(event->id))
            return false;
        DO(rdma_connect(event->id, NULL));
        return true;
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        return welcome(party, event->id);
    case RDMA_CM_EVENT_ESTABLISHED:
        if (++party->established == count_ends(party) && party->calls)
            DO(rdma_disconnect(party->client));
        return true;
    case RDMA_CM_EVENT_DISCONNECTED:
        party->disconnected++;
        if (event->id != party->client)
            DO(rdma_disconnect(event->id));
        return true;
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
        return true;
    default:
        if (!has_felt_shortage())
            FAIL("%s came, with status %d", rdma_event_str(event->event), event->status);
        return false;
    }
}

static bool take_event(struct party *party)
{
    WAIT_WHILE(CHECK_SYS(poll(&(struct pollfd){party->channel->fd, POLLIN, 0}, 1, 1)) == 0)
    {
        bear_with_shortage();
    }
    struct rdma_cm_event *event;
    DO(rdma_get_cm_event(party->channel, &event));
    const struct rdma_cm_event copy = *event;
    CHECK_SYS(rdma_ack_cm_event(event));
    return react(party, &copy);
}

static bool start_listening(struct party *party)
{
    DO(rdma_create_id(party->channel, &party->listener, NULL, RDMA_PS_TCP));
    if (!has_one_try("rdma_bind_addr",
                     rdma_bind_addr(party->listener, (struct sockaddr *)&party->name)))
        return false;
    DO(rdma_listen(party->listener, 0));
    if (waiting_side)
        test_tell(waiting_side, "", 1);
    waiting_side = NULL;
    return true;
}

static bool start_calling(struct party *party)
{
    DO(rdma_create_id(party->channel, &party->client, NULL, RDMA_PS_TCP));
    DO(rdma_resolve_addr(party->client, NULL, (struct sockaddr *)&party->name, RESOLVE_MS));
    return true;
}

static bool live(struct party *party)
{
    MAKE(party->channel, rdma_create_event_channel());
    if ((party->listens && !start_listening(party)) || (party->calls && !start_calling(party)))
        return false;
    while (party->disconnected < count_ends(party))
        if (!take_event(party))
            return false;
    return party->established == count_ends(party);
}

static void destroy(struct rdma_cm_id *id)
{
    if (id && id->qp)
        rdma_destroy_qp(id);
    if (id)
        CHECK_SYS(rdma_destroy_id(id));
}

static bool play(const struct test_side *side, struct party party)
{
    party.name = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(PORT)};
    CHECK_EQ(inet_pton(AF_INET, side->address, &party.name.sin_addr), 1);
    const bool is_whole = live(&party);
    destroy(party.client);
    for (size_t i = 0; i < party.accepted_count; i++)
        destroy(party.accepted[i]);
    destroy(party.listener);
    if (party.channel)
        rdma_destroy_event_channel(party.channel);
    return is_whole;
}

bool live_with_rdma_cm(const struct test_side *side)
{
    return play(side, (struct party){.listens = true, .calls = true});
}

bool live_as_listener(const struct test_side *side)
{
    return play(side, (struct party){.listens = true});
}

bool live_as_client(const struct test_side *side)
{
    return play(side, (struct party){.calls = true});
}

#include "control/channel.h"
#include "control/team.h"
#include "measure/connecting.h"
#include "measure/measures.h"

enum {
    COMMON_SEED = 1 /* every peer's messages land in one buffer */
};

/* Each worker's address, and the numbers of its QPs by the rank that they lead to. */
struct card {
    struct rdma_address address;
    uint64_t qp_numbers[MAX_TEAM_SIZE];
};

static uint32_t qp_towards(const struct worker *worker, unsigned rank)
{
    return rank - (rank > worker->rank);
}

static void send_card(const struct worker *worker, int channel, const struct card *card)
{
    send_rdma_address(channel, &card->address);
    send_numbers(channel, card->qp_numbers, worker->team_size);
}

static void receive_card(const struct worker *worker, int channel, struct card *card)
{
    card->address = receive_rdma_address(worker, channel);
    receive_numbers(channel, card->qp_numbers, worker->team_size);
}

static void share_cards(const struct worker *worker, struct card *cards)
{
    if (!is_leader(worker)) {
        send_card(worker, worker->channel, &cards[worker->rank]);
        for (unsigned rank = 0; rank < worker->team_size; rank++)
            receive_card(worker, worker->channel, &cards[rank]);
        return;
    }
    for (unsigned rank = 1; rank < worker->team_size; rank++)
        receive_card(worker, worker->channels[rank], &cards[rank]);
    for (unsigned reader = 1; reader < worker->team_size; reader++) {
        for (unsigned rank = 0; rank < worker->team_size; rank++)
            send_card(worker, worker->channels[reader], &cards[rank]);
    }
}

static void connect_to_all(const struct worker *worker, const struct payload *payload)
{
    static const struct qp_shape shape = {ALL_TO_ALL_MESSAGES, ALL_TO_ALL_MESSAGES, 0};
    struct card *cards = map_memory(worker->team_size * sizeof *cards);
    struct card *own = &cards[worker->rank];
    own->address = verbs_api.open(payload, worker->team_size - 1);
    for (unsigned rank = 0; rank < worker->team_size; rank++) {
        if (rank != worker->rank)
            own->qp_numbers[rank] = verbs_api.create_qp(&shape);
    }
    share_cards(worker, cards);
    for (unsigned rank = 0; rank < worker->team_size; rank++) {
        if (rank == worker->rank)
            continue;
        const uint32_t qp = qp_towards(worker, rank);
        verbs_api.connect(qp, &cards[rank].address, (uint32_t)cards[rank].qp_numbers[worker->rank]);
        for (unsigned i = 0; i < ALL_TO_ALL_MESSAGES; i++)
            verbs_api.post_receive(qp);
    }
}

static void exchange(const struct worker *worker)
{
    for (unsigned i = 0; i < ALL_TO_ALL_MESSAGES; i++) {
        for (unsigned step = 1; step < worker->team_size; step++) {
            const unsigned rank = (worker->rank + step) % worker->team_size;
            verbs_api.post_send(qp_towards(worker, rank), OP_SEND, true);
        }
    }
    const size_t expected = (size_t)2 * ALL_TO_ALL_MESSAGES * (worker->team_size - 1);
    struct completion completions[POLL_BATCH];
    for (size_t done = 0; done < expected;)
        done += verbs_await(completions, UINT64_MAX);
}

void measure_all_to_all(struct worker *worker)
{
    const struct payload payload = payload_create(worker->job.size, COMMON_SEED);
    const uint64_t start = now();
    connect_to_all(worker, &payload);
    const uint64_t connected = start_together(worker);
    exchange(worker);
    meet_team(worker);
    report(SETUP_TIME, in_units(connected - start, MILLISECOND));
    report(EXCHANGE_TIME, in_units(now() - connected, MILLISECOND));
    payload_verify(&payload, payload.size, COMMON_SEED);
    meet_team(worker);
}

/* A long payload stays in the sender's memory, and the receiver has the kernel copy it into place.
 * It offers the second half to the sender, who takes that if it happens to be polling. */
#include "backend_shm/shm.h"
#include "core/numbers.h"
#include "core/system.h"

/* Then the helper has most likely lost its core. */
#define LONGEST_WAIT_FOR_HELP (200 * AV_MICROSECOND)

enum {
    SHARED_FROM = 64 * 1024,
    PAGE_BYTES = 4096,
};

struct loan {
    struct av_shm_connection *connection;
    uint64_t address;
    uint32_t length;
    uint32_t number;
    av_time now;
};

static _Atomic uint8_t *state_of(const struct loan *loan)
{
    return &loan->connection->peer->loans[loan->number % AV_SHM_LOANS];
}

/* Returns the bytes read, or a negative errno; -ECANCELED if the loan is revoked. */
static long pull(const struct loan *loan, uint32_t offset, const struct iovec *spans,
                 unsigned count)
{
    struct iovec source = {(void *)(uintptr_t)(loan->address + offset), 0};
    for (unsigned i = 0; i < count; i++)
        source.iov_len += spans[i].iov_len;
    struct av_crossing crossing = {
        .own = spans, .own_count = count, .peers = &source, .peer_count = 1};
    long got;
    do {
        crossing.generation = atomic_load(&loan->connection->peer->generation);
        if (atomic_load(state_of(loan)) != AV_LOAN_OPEN)
            return -ECANCELED;
        got = av_shm_cross(loan->connection, &crossing, loan->now);
    } while (got == -ESTALE &&
             atomic_load(&loan->connection->peer->generation) != crossing.generation);
    return got >= 0 && (size_t)got < source.iov_len ? -EFAULT : got;
}

static uint32_t offer(const struct loan *loan, uint32_t start, struct iovec destination)
{
    struct av_shm_side *own = loan->connection->own;
    const uint32_t serial = loan->connection->reader.offers += AV_OFFER_STATES;
    atomic_store_explicit(&own->offer_loan, loan->number, memory_order_relaxed);
    atomic_store_explicit(&own->offer_start, start, memory_order_relaxed);
    atomic_store_explicit(&own->offer_length, (uint32_t)destination.iov_len, memory_order_relaxed);
    atomic_store_explicit(&own->offer_destination, (uintptr_t)destination.iov_base,
                          memory_order_relaxed);
    atomic_store_explicit(&own->offer_generation, own->generation, memory_order_relaxed);
    atomic_store_explicit(&own->offer, serial + AV_OFFER_OPEN, memory_order_release);
    return serial;
}

/* Returns whether the sender has done it. Either way, it then writes no more. */
static bool end_offer(struct av_shm_connection *connection, uint32_t serial)
{
    _Atomic uint32_t *state = &connection->own->offer;
    uint32_t seen = serial + AV_OFFER_OPEN;
    if (atomic_compare_exchange_strong(state, &seen, serial))
        return false;
    const av_time deadline = av_clock() + LONGEST_WAIT_FOR_HELP;
    while (atomic_load(state) == serial + AV_OFFER_TAKEN && av_clock() < deadline)
        continue;
    if (atomic_load(state) == serial + AV_OFFER_TAKEN)
        av_shm_shut_out(connection);
    return atomic_exchange(state, serial) == serial + AV_OFFER_DONE;
}

static long pull_with_help(const struct loan *loan, struct iovec *spans, unsigned count)
{
    const struct av_shm_connection *connection = loan->connection;
    if (spans->iov_len < SHARED_FROM || connection->own == connection->peer ||
        !connection->writer.lends)
        return pull(loan, 0, spans, count);

    const uint32_t whole = (uint32_t)spans->iov_len;
    const uintptr_t middle = (uintptr_t)spans->iov_base + whole / 2;
    const uint32_t half = whole / 2 - (uint32_t)(middle % PAGE_BYTES);
    const struct iovec first = {spans->iov_base, half};
    *spans = (struct iovec){(uint8_t *)spans->iov_base + half, whole - half};
    const uint32_t serial = offer(loan, half, *spans);
    long got = pull(loan, 0, &first, 1);
    if (got >= 0 && count > 1)
        got = pull(loan, whole, spans + 1, count - 1);
    const bool was_helped = end_offer(loan->connection, serial);
    return got < 0 || was_helped ? got : pull(loan, half, spans, 1);
}

/* A byte of each page. */
static bool is_readable(const struct loan *loan)
{
    uint8_t byte;
    const struct iovec place = {&byte, 1};
    for (uint32_t offset = 0; offset < loan->length; offset += PAGE_BYTES)
        if (pull(loan, offset, &place, 1) < 0)
            return false;
    return pull(loan, loan->length - 1, &place, 1) > 0;
}

static bool land(const struct loan *loan)
{
    struct av_peer *peer = loan->connection->path->path.peer;
    struct iovec spans[AV_MAX_LANDING_SPANS];
    const unsigned count = av_peer_landing(peer, spans);
    size_t room = 0;
    for (unsigned i = 0; i < count; i++)
        room += spans[i].iov_len;
    if (count > 0 && room != loan->length)
        return false;

    const long got = count > 0 ? pull_with_help(loan, spans, count) : 0;
    if (got > 0) {
        av_peer_landed(peer, loan->length);
        return true;
    }
    uint8_t open = AV_LOAN_OPEN;
    if (got == 0 || (got == -EFAULT && is_readable(loan)))
        av_peer_landing_faulted(peer);
    else if (got == -EFAULT)
        atomic_compare_exchange_strong(state_of(loan), &open, AV_LOAN_FAULTED);
    else if (got != -ECANCELED && got != -ESRCH && got != -ESTALE) {
        /* The kernel no longer lets us, as the next connection will find. */
        loan->connection->lost_reach = true;
        return false;
    }
    return av_peer_omit(peer, loan->length);
}

AV_ASIDE bool av_shm_take_loan(struct av_shm_connection *connection, uint64_t address,
                               uint32_t length, av_time now)
{
    const struct loan loan = {connection, address, length, connection->reader.loans_read++, now};
    return length > 0 && connection->path->path.reach && land(&loan);
}

AV_ASIDE bool av_shm_help(struct av_shm_connection *connection, av_time now)
{
    struct av_shm_side *peer = connection->peer;
    uint32_t state = atomic_load_explicit(&peer->offer, memory_order_acquire);
    if (state % AV_OFFER_STATES != AV_OFFER_OPEN || !connection->path->path.reach)
        return false;
    const struct av_shm_writer *writer = &connection->writer;
    const uint32_t number = peer->offer_loan;
    const uint32_t start = peer->offer_start;
    const struct iovec destination = {(void *)(uintptr_t)peer->offer_destination,
                                      peer->offer_length};
    const uint64_t generation = peer->offer_generation;
    const struct av_shm_loan *loan = &writer->loans[number % AV_SHM_LOANS];
    const uint32_t serial = state - AV_OFFER_OPEN;
    if (number - writer->loans_read >= writer->loans_made - writer->loans_read || !loan->bytes ||
        start > loan->length || destination.iov_len > loan->length - start ||
        !atomic_compare_exchange_strong(&peer->offer, &state, serial + AV_OFFER_TAKEN))
        return false;

    const struct av_crossing crossing = {
        .generation = generation,
        .is_write = true,
        .own = &(struct iovec){loan->bytes + start, destination.iov_len},
        .own_count = 1,
        .peers = &destination,
        .peer_count = 1,
    };
    const bool is_done = av_shm_cross(connection, &crossing, now) == (long)destination.iov_len;
    state = serial + AV_OFFER_TAKEN;
    atomic_compare_exchange_strong(&peer->offer, &state,
                                   serial + (is_done ? AV_OFFER_DONE : AV_OFFER_NONE));
    return true;
}

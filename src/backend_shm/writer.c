/* A few short pieces share a cell, and are gathered privately first: the reader is watching that
 * cache line, and would take it away between our stores. More go into the bulk area. */
#include "backend_shm/shm.h"
#include "core/dma.h"
#include "core/numbers.h"
#include "core/system.h"

enum {
    LENT_FROM = 16 * 1024,
    LOAN_FRAGMENT_BYTES = 1 << 20,
    LARGEST_LOAN_BYTES = 1 << 22,
    /* More would only make other QPs' short pieces wait longer. */
    MOST_LENT_BYTES = 2 << 20,
    /* The reader copies one such run out while we copy the next in. */
    RUN_BYTES = 8 * 1024,
    COPIED_FRAGMENT_BYTES = 32 * 1024,
    FRAGMENTS_PER_AREA = 4,
    /* What is waiting, a header, and its loan. */
    CELLS_PER_PIECE = 3,
    PREFETCH_BYTES = 512,
};

_Static_assert(LENT_FROM <= AV_LEAST_BULK_BYTES / FRAGMENTS_PER_AREA, "what is not lent must fit");

void av_shm_choose_fragments(struct av_shm_connection *connection)
{
    struct av_path *path = &connection->path->path;
    const bool lends = connection->lets_reach && connection->peer->can_reach;
    connection->writer.lends = lends;
    path->largest_fragment_bytes =
        lends ? LARGEST_LOAN_BYTES : connection->sizes.bulk_bytes / FRAGMENTS_PER_AREA;
    path->best_fragment_bytes =
        lends ? LOAN_FRAGMENT_BYTES : AV_MIN(COPIED_FRAGMENT_BYTES, path->largest_fragment_bytes);
}

static struct av_cell *next_cell(const struct av_shm_connection *connection)
{
    return &connection->writer
                .cells[connection->writer.cells_written & (connection->sizes.cells - 1)];
}

static void publish(struct av_shm_writer *writer, struct av_cell *cell, uint32_t kind,
                    uint32_t length)
{
    atomic_store_explicit(&cell->kind_and_length, kind << AV_CELL_KIND_SHIFT | length,
                          memory_order_relaxed);
    atomic_store_explicit(&cell->stamp, ++writer->cells_written, memory_order_release);
    writer->has_news = true;
}

static void publish_waiting(struct av_shm_connection *connection)
{
    struct av_shm_writer *writer = &connection->writer;
    struct av_cell *cell = next_cell(connection);
    if (writer->pending_bytes > 0) {
        av_dma_copy(cell->bytes, writer->pending, writer->pending_bytes);
        publish(writer, cell, AV_CELL_INLINE, writer->pending_bytes);
        writer->pending_bytes = 0;
    } else if (writer->run_start != writer->run_end) {
        atomic_store_explicit(&cell->place, writer->run_end, memory_order_relaxed);
        publish(writer, cell, AV_CELL_BULK, writer->run_end - writer->run_start);
        writer->run_start = writer->run_end =
            (writer->run_end + AV_CACHE_LINE - 1) & ~(AV_CACHE_LINE - 1U);
    }
}

/* `count` must lie between what we knew and what we have written. */
static bool advance(uint32_t *known, uint32_t count, uint32_t written)
{
    const bool is_news = count != *known && count - *known <= written - *known;
    if (is_news)
        *known = count;
    return is_news;
}

AV_ASIDE static bool read_counts(struct av_shm_connection *connection)
{
    struct av_shm_writer *writer = &connection->writer;
    const struct av_shm_side *peer = connection->peer;
    uint32_t returned = writer->loans_read;
    bool has_moved = advance(&writer->cells_read, peer->cells_read, writer->cells_written);
    has_moved |= advance(&writer->bulk_read, peer->bulk_read, writer->run_start);
    has_moved |= advance(&writer->loans_read, peer->loans_read, writer->loans_made);
    for (; returned != writer->loans_read; returned++) {
        const struct av_shm_loan *loan = &writer->loans[returned % AV_SHM_LOANS];
        writer->lent_bytes -= loan->length;
        if (loan->bytes && connection->own->loans[returned % AV_SHM_LOANS] == AV_LOAN_FAULTED)
            av_peer_payload_faulted(&loan->tag);
    }
    writer->has_new_room |= has_moved && writer->was_full;
    return has_moved;
}

/* Not from inside the core's turn, which would lose the news. */
static void tell_of_room(struct av_shm_connection *connection)
{
    struct av_shm_writer *writer = &connection->writer;
    if (!writer->has_new_room)
        return;
    writer->has_new_room = writer->was_full = false;
    av_peer_has_room(connection->path->path.peer);
}

bool av_shm_follow_reader(struct av_shm_connection *connection)
{
    const bool has_moved = read_counts(connection);
    tell_of_room(connection);
    return has_moved;
}

static bool has_cells(const struct av_shm_connection *connection)
{
    const struct av_shm_writer *writer = &connection->writer;
    return writer->cells_written - writer->cells_read + CELLS_PER_PIECE <= connection->sizes.cells;
}

static bool fits_in_cell(const struct av_shm_writer *writer, uint32_t length)
{
    return writer->run_start == writer->run_end && writer->pending_bytes + length <= AV_CELL_BYTES;
}

/* A run doesn't wrap around. Returns how much of the area's end to skip for `length` more bytes. */
static uint32_t skip_before(const struct av_shm_connection *connection, uint32_t length)
{
    const uint32_t size = connection->sizes.bulk_bytes;
    const uint32_t left = size - (connection->writer.run_end & (size - 1));
    return length < left ? 0 : left;
}

static bool has_room(const struct av_shm_connection *connection, uint32_t copied, bool is_lent)
{
    const struct av_shm_writer *writer = &connection->writer;
    const uint32_t length = writer->pending_bytes + copied;
    const uint32_t end = writer->run_end + skip_before(connection, length) + length + AV_CACHE_LINE;
    return has_cells(connection) && end - writer->bulk_read <= connection->sizes.bulk_bytes &&
           (!is_lent || (writer->loans_made - writer->loans_read < AV_SHM_LOANS &&
                         writer->lent_bytes < MOST_LENT_BYTES));
}

/* Looks again only after asking to be told, so that no news slips between the two. */
static bool find_room(struct av_shm_connection *connection, uint32_t copied, bool is_lent)
{
    if (has_room(connection, copied, is_lent) ||
        (read_counts(connection) && has_room(connection, copied, is_lent)))
        return true;
    atomic_store(&connection->own->wants_room, true);
    read_counts(connection);
    if (has_room(connection, copied, is_lent))
        return true;
    connection->writer.was_full = true;
    return false;
}

static void add_to_run(struct av_shm_connection *connection, const uint8_t *bytes, uint32_t length)
{
    struct av_shm_writer *writer = &connection->writer;
    av_dma_copy(&writer->bulk[writer->run_end & (connection->sizes.bulk_bytes - 1)], bytes, length);
    writer->run_end += length;
}

/* Afterwards `length` bytes can be added to the run, behind all that was waiting. */
static void prepare_run(struct av_shm_connection *connection, uint32_t length)
{
    struct av_shm_writer *writer = &connection->writer;
    const uint32_t skip = skip_before(connection, writer->pending_bytes + length);
    if (skip > 0) {
        const uint32_t start = writer->run_end + skip;
        if (writer->pending_bytes == 0)
            publish_waiting(connection);
        writer->run_start = writer->run_end = start;
    }
    if (writer->pending_bytes > 0)
        add_to_run(connection, writer->pending, writer->pending_bytes);
    writer->pending_bytes = 0;
}

static void add_to_pending(struct av_shm_writer *writer, const uint8_t *bytes, uint32_t length)
{
    av_dma_copy(&writer->pending[writer->pending_bytes], bytes, length);
    writer->pending_bytes += length;
}

static void lend(struct av_shm_connection *connection, const uint8_t *header,
                 uint32_t header_length, const struct av_payload *payload)
{
    struct av_shm_writer *writer = &connection->writer;
    if (!fits_in_cell(writer, header_length))
        publish_waiting(connection);
    add_to_pending(writer, header, header_length);
    publish_waiting(connection);

    const uint32_t index = writer->loans_made++ % AV_SHM_LOANS;
    struct av_cell *cell = next_cell(connection);
    writer->loans[index] = (struct av_shm_loan){payload->bytes, payload->length, payload->tag};
    writer->lent_bytes += payload->length;
    atomic_store_explicit(&connection->own->loans[index], AV_LOAN_OPEN, memory_order_relaxed);
    atomic_store_explicit(&cell->place, (uintptr_t)payload->bytes, memory_order_relaxed);
    publish(writer, cell, AV_CELL_LOAN, payload->length);
}

static bool queue_beyond_cell(struct av_shm_connection *connection, const uint8_t *header,
                              uint32_t header_length, const struct av_payload *payload)
{
    struct av_shm_writer *writer = &connection->writer;
    const bool is_lent = writer->lends && payload->length >= LENT_FROM;
    const uint32_t copied = header_length + (is_lent ? 0 : payload->length);
    if (!find_room(connection, copied, is_lent))
        return false;
    if (is_lent) {
        lend(connection, header, header_length, payload);
        return true;
    }
    prepare_run(connection, copied);
    add_to_run(connection, header, header_length);
    add_to_run(connection, payload->bytes, payload->length);
    if (writer->run_end - writer->run_start >= RUN_BYTES)
        publish_waiting(connection);
    return true;
}

bool av_shm_queue(struct av_path *path, const uint8_t *header, uint32_t header_length,
                  const struct av_payload *payload)
{
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    struct av_shm_writer *writer = &connection->writer;
    if (!fits_in_cell(writer, header_length + payload->length) || !has_cells(connection))
        return queue_beyond_cell(connection, header, header_length, payload);
    add_to_pending(writer, header, header_length);
    add_to_pending(writer, payload->bytes, payload->length);
    return true;
}

AV_HOT uint8_t *av_shm_reserve(struct av_path *path, uint32_t length, bool is_last)
{
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    struct av_shm_writer *writer = &connection->writer;
    /* These stores come too close together for the reader to get between them. */
    if (is_last && writer->pending_bytes == 0 && fits_in_cell(writer, length) &&
        has_cells(connection)) {
        writer->reserved_bytes = length;
        return next_cell(connection)->bytes;
    }
    if (!find_room(connection, length, false))
        return NULL;
    prepare_run(connection, length);
    uint8_t *place = &writer->bulk[writer->run_end & (connection->sizes.bulk_bytes - 1)];
    writer->run_end += length;
    /* The reader had these lines last, and each store would wait for its own. */
    av_prefetch_to_store(
        &writer->bulk[(writer->run_end + PREFETCH_BYTES) & (connection->sizes.bulk_bytes - 1)]);
    return place;
}

AV_HOT void av_shm_hand_over(struct av_path *path)
{
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    struct av_shm_writer *writer = &connection->writer;
    if (writer->reserved_bytes > 0)
        publish(writer, next_cell(connection), AV_CELL_INLINE, writer->reserved_bytes);
    else
        publish_waiting(connection);
    writer->reserved_bytes = 0;
}

AV_HOT void av_shm_flush(struct av_path *path, av_time now)
{
    (void)now;
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    struct av_shm_writer *writer = &connection->writer;
    publish_waiting(connection);
    if (writer->has_news)
        av_shm_wake_peer(connection);
    writer->has_news = false;
    /* Now, while nobody waits for us, and not when the cells run out. */
    if (writer->cells_written - writer->cells_read > connection->sizes.cells / 2)
        read_counts(connection);
    tell_of_room(connection);
    av_shm_set_doorbell(connection->shm);
}

void av_shm_revoke(struct av_path *path, const void *owner)
{
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    if (!connection)
        return;
    struct av_shm_writer *writer = &connection->writer;
    for (uint32_t number = writer->loans_read; number != writer->loans_made; number++) {
        struct av_shm_loan *loan = &writer->loans[number % AV_SHM_LOANS];
        if (av_payload_is_of(&loan->tag, owner)) {
            loan->bytes = NULL;
            atomic_store(&connection->own->loans[number % AV_SHM_LOANS], AV_LOAN_REVOKED);
        }
    }
    av_shm_shut_out(connection);
}

/* What is in the rings outlives us. */
bool av_shm_settle(struct av_path *path, av_time now)
{
    struct av_shm_connection *connection = av_shm_path_of(path)->connection;
    av_shm_flush(path, now);
    av_shm_follow_reader(connection);
    return !av_shm_awaits_reader(&connection->writer);
}

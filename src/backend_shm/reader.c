#include "backend_shm/shm.h"
#include "core/numbers.h"

enum {
    BYTES_PER_CALL = 256 * 1024,
    /* What a cell costs, as bytes copied. */
    CELL_COST = 4096,
    /* Telling the writer how far we are costs a fence, so it hears only at each such share of a
     * ring. */
    REPORTS_PER_LAP = 4,
    PREFETCH_BYTES = 1024,
};

static void report(struct av_shm_connection *connection)
{
    struct av_shm_reader *reader = &connection->reader;
    struct av_shm_side *own = connection->own;
    reader->cells_reported = reader->cells_read;
    reader->bulk_reported = reader->bulk_read;
    atomic_store_explicit(&own->bulk_read, reader->bulk_read, memory_order_release);
    atomic_store_explicit(&own->loans_read, reader->loans_read, memory_order_release);
    atomic_store(&own->cells_read, reader->cells_read);
    if (atomic_load(&connection->peer->wants_room) &&
        atomic_exchange(&connection->peer->wants_room, false))
        av_shm_wake_peer(connection);
}

static bool take_inline(struct av_peer *peer, const struct av_cell *cell, uint32_t length)
{
    return length <= AV_CELL_BYTES && av_peer_deliver(peer, cell->bytes, length);
}

static bool take_bulk(struct av_shm_connection *connection, uint32_t end, uint32_t length)
{
    const uint32_t size = connection->sizes.bulk_bytes;
    const uint32_t offset = (end - length) & (size - 1);
    connection->reader.bulk_read = end;
    /* Parsing would wait for one line after the other. */
    for (uint32_t at = 0; at < AV_MIN(length, PREFETCH_BYTES); at += AV_CACHE_LINE)
        __builtin_prefetch(&connection->reader.bulk[(offset + at) & (size - 1)]);
    return length <= size - offset &&
           av_peer_deliver(connection->path->path.peer, &connection->reader.bulk[offset], length);
}

int av_shm_read(struct av_shm_connection *connection, av_time now)
{
    struct av_shm_reader *reader = &connection->reader;
    const uint32_t first = reader->cells_read;
    for (uint32_t spent = 0; spent < BYTES_PER_CALL && av_shm_has_input(connection);) {
        const struct av_cell *cell = av_shm_next_cell(connection);
        const uint32_t word = atomic_load_explicit(&cell->kind_and_length, memory_order_relaxed);
        const uint32_t kind = word >> AV_CELL_KIND_SHIFT;
        const uint32_t length = word & AV_CELL_LENGTH_MASK;
        bool makes_sense = false;
        if (kind == AV_CELL_INLINE)
            makes_sense = take_inline(connection->path->path.peer, cell, length);
        else if (kind == AV_CELL_BULK)
            makes_sense = take_bulk(connection, (uint32_t)cell->place, length);
        else if (kind == AV_CELL_LOAN)
            makes_sense = av_shm_take_loan(connection, cell->place, length, now);
        if (!makes_sense) {
            if (!connection->lost_reach)
                av_log_limited(
                    AV_LOG_CAUSE, 0,
                    "can't make sense of what process %d left in shared memory; reconnecting",
                    (int)connection->peer_pid);
            av_shm_break(connection);
            return -1;
        }
        reader->cells_read++;
        spent += CELL_COST + length;
        if (kind == AV_CELL_LOAN ||
            reader->cells_read - reader->cells_reported >=
                connection->sizes.cells / REPORTS_PER_LAP ||
            reader->bulk_read - reader->bulk_reported >=
                connection->sizes.bulk_bytes / REPORTS_PER_LAP)
            report(connection);
    }
    return (int)(reader->cells_read - first);
}

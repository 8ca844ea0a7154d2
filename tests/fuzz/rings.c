/* Memory that another process writes: shm's call, header, cells, bulk area and loans, the records
 * that direct requests read, the XRC table and the counters. */
#include "rings.h"

#include "peer.h"
#include "peer_memory.h"
#include "verbs/backends.h"

static void put_cell(struct av_shm_connection *connection, uint32_t kind, size_t length)
{
    struct av_cell *cell = av_shm_next_cell(connection);
    cell->kind_and_length = kind << AV_CELL_KIND_SHIFT | (uint32_t)length;
    if (input_byte() >= 0xf8)
        input_spoil(cell, offsetof(struct av_cell, place) + sizeof cell->place);
    cell->stamp = connection->reader.cells_read + 1;
    rig_progress(AV_MICROSECOND);
}

static void write_inline(struct av_shm_connection *connection)
{
    put_cell(connection, AV_CELL_INLINE,
             peer_speak(av_shm_next_cell(connection)->bytes, AV_CELL_BYTES));
}

static void write_bulk(struct av_shm_connection *connection)
{
    const struct av_shm_reader *reader = &connection->reader;
    const uint32_t offset = reader->bulk_read & (connection->sizes.bulk_bytes - 1);
    const size_t length = peer_speak(reader->bulk + offset, connection->sizes.bulk_bytes - offset);
    av_shm_next_cell(connection)->place = reader->bulk_read + length;
    put_cell(connection, AV_CELL_BULK, length);
}

static void lend(struct av_shm_connection *connection)
{
    put_cell(connection, AV_CELL_INLINE,
             peer_speak_header(av_shm_next_cell(connection)->bytes, AV_CELL_BYTES));
    connection = rig_connection();
    const uint32_t length =
        connection && connection->path->path.reach ? peer_skip_payload(UINT32_MAX) : 0;
    if (length == 0)
        return;
    connection->peer->loans[connection->reader.loans_read % AV_SHM_LOANS] =
        (uint8_t)input_near(AV_LOAN_OPEN);
    av_shm_next_cell(connection)->place = input_near(PEER_ADDRESS);
    target_reached("a loan");
    put_cell(connection, AV_CELL_LOAN, length);
}

static void read_on(struct av_shm_connection *connection)
{
    const struct av_shm_writer *writer = &connection->writer;
    if (input_rarely())
        connection->own->loans[writer->loans_read % AV_SHM_LOANS] = AV_LOAN_FAULTED;
    connection->peer->cells_read = (uint32_t)input_near(writer->cells_written);
    connection->peer->bulk_read = (uint32_t)input_near(writer->run_start);
    connection->peer->loans_read = (uint32_t)input_near(writer->loans_made);
    rig_progress(AV_MICROSECOND);
}

static void ask_for_help(struct av_shm_connection *connection)
{
    struct av_shm_side *peer = connection->peer;
    const uint32_t number = connection->writer.loans_read;
    const uint32_t length = connection->writer.loans[number % AV_SHM_LOANS].length;
    peer->offer_loan = number;
    peer->offer_start = length / 2;
    peer->offer_length = length - length / 2;
    /* A loan is seldom open, so each chance to ask for more than it holds counts. */
    _Atomic uint32_t *const fields[] = {&peer->offer_loan, &peer->offer_start, &peer->offer_length};
    _Atomic uint32_t *field = ONE_OF(fields);
    if (input_either())
        *field = (uint32_t)input_instead_of(*field);
    peer->offer_destination = input_near(PEER_ADDRESS);
    peer->offer_generation = peer->generation;
    peer->offer = AV_OFFER_OPEN;
    rig_progress(AV_MICROSECOND);
    connection = rig_connection();
    if (connection && connection->peer->offer == AV_OFFER_DONE)
        target_reached("help with a loan");
}

/* The peer can write to our side of the header as well as to its own. */
static void disturb(struct av_shm_connection *connection)
{
    switch (input_below(6)) {
    case 0:
        input_spoil(connection->header, sizeof *connection->header);
        break;
    case 1:
        calls_hang_up();
        break;
    case 2:
        calls_connect();
        break;
    case 3:
        calls_wake_rig();
        break;
    default:
        peer_memory_spoil();
        connection->peer->generation++;
    }
    rig_progress(AV_MICROSECOND);
}

static void play_shm(void)
{
    static void (*const moves[])(struct av_shm_connection *) = {
        write_bulk, write_inline, lend, read_on, write_bulk, ask_for_help, NULL, NULL, NULL};
    rig_open(&av_backend_shm, (struct rig_plan){.is_one_host = true});
    calls_open();
    peer_start();
    while (input_has_more()) {
        struct av_shm_connection *connection = rig_connection();
        const uint8_t choice = input_byte();
        peer_memory_follow();
        if (!moves[choice % COUNT_OF(moves)])
            program_act();
        else if (!connection || !connection->is_open)
            calls_connect();
        else if (choice >= INPUT_RARE_FROM)
            disturb(connection);
        else
            moves[choice % COUNT_OF(moves)](connection);
        if (rig.qps[ROLE_RC]->requester.target.generation != 0)
            target_reached("a direct request");
    }
    rig_close();
    calls_close();
}

static void run(void)
{
    (input_below(16) == 15 ? play_tables : play_shm)();
}

const struct target target = {
    .run = run,
    .milestones =
        (const char *const[]){"call taken", "call answered", "long receive", "READ", "a loan",
                              "help with a loan", "a direct request", "a copy to the peer",
                              "a copy from the peer", "XRC target connected", "counters", NULL},
    .needs_namespaces = true,
};

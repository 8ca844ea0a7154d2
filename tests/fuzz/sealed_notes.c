#include "sealed_notes.h"

#include "cm/agent.h"
#include "cm/note.h"
#include "core/system.h"
#include "keys.h"
#include "target.h"

enum {
    TURNS = 4
};

static const struct av_cm_note question = {.kind = AV_CM_NOTE_QUESTION, .token = 0x70ce};

/* The agent's thread is locked out meanwhile, and never sees it. */
static void use_key(const struct av_key *key)
{
    ((struct av_node *)(uintptr_t)av_cm_agent()->node)->key = key;
}

static void exchange_datagram(const struct av_key *senders, const struct av_key *receivers)
{
    uint8_t bytes[AV_CM_PACKED_BYTES];
    struct av_cm_note note;
    use_key(senders);
    const size_t length =
        input_rarely() ? av_cm_refusal_pack(bytes) : av_cm_note_pack(&question, bytes);
    use_key(receivers);
    const int error = av_cm_note_unpack(&note, &av_cm_agent()->node->host.address, bytes,
                                        (long)input_near(input_garble(bytes, length)));
    EXPECT(error || !receivers || (senders && note.token == question.token));
}

/* Hands on what one end has said, perhaps changed. */
static void relay(int from, int to)
{
    uint8_t bytes[2 * AV_CM_PACKED_BYTES];
    const long got = av_recv(from, bytes, input_either() ? sizeof bytes : 1U + input_below(64));
    if (got > 0)
        (void)av_send(to, bytes, input_garble(bytes, (size_t)got));
}

/* End 0 asks, and end 1 is a door. The fuzzer stands between them. */
static void exchange_on_stream(const struct av_key *const keys[2])
{
    int ends[2][2];
    struct av_cm_note_buffer buffers[2];
    for (unsigned end = 0; end < 2; end++) {
        EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends[end]) == 0);
        use_key(keys[end]);
        EXPECT(av_cm_exchange_begin(&buffers[end], end == 0 ? &question : NULL, ends[end][0]));
    }
    for (unsigned turn = 0; turn < 2 * TURNS; turn++) {
        const unsigned end = turn % 2;
        struct av_cm_note note;
        relay(ends[!end][1], ends[end][1]);
        use_key(keys[end]);
        const int error = av_cm_note_receive(&note, &buffers[end], ends[end][0]);
        if (error == -EPIPE)
            break;
        if (error)
            continue;
        EXPECT(!keys[end] || (keys[!end] && note.token == question.token));
        if (end == 1)
            (void)av_cm_note_send(&note, &buffers[end], ends[end][0]);
        else if (keys[end])
            target_reached("sealed notes");
    }
    for (unsigned i = 0; i < 4; i++)
        av_close(&ends[i / 2][i % 2]);
}

void play_sealed_notes(void)
{
    const struct av_key *keys[2];
    for (unsigned end = 0; end < 2; end++)
        keys[end] = input_below(4) < 3 ? keys_shared() : NULL;
    av_cm_lock();
    exchange_datagram(keys[0], keys[1]);
    exchange_on_stream(keys);
    use_key(NULL);
    av_cm_unlock();
}

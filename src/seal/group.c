#include "seal/group.h"

#include "core/numbers.h"

#include <errno.h>
#include <stdlib.h>

struct av_known_sender {
    struct av_known_sender *next;
    uint8_t id[sizeof(struct av_group_sender){0}.id];
    uint64_t latest_seconds;
    struct av_replay_window window;
};

void av_group_sender_start(struct av_group_sender *sender)
{
    sender->has_id = av_draw_secret(sender->id, sizeof sender->id);
}

size_t av_group_seal(const struct av_key *key, struct av_group_sender *sender, uint64_t seconds,
                     uint8_t *datagram, size_t message_length)
{
    if (!sender->has_id)
        return 0;
    uint8_t *nonce = datagram + AV_PREFIX_BYTES;
    memcpy(nonce, sender->id, sizeof sender->id);
    av_put64(av_put64(nonce + sizeof sender->id, sender->next++), seconds);
    return av_box_seal(key, AV_SEALED_MULTICAST, NULL, datagram, sizeof seconds + message_length);
}

/* Takes it off the list. */
static struct av_known_sender *take_sender(struct av_group_memory *memory, const uint8_t *id)
{
    for (struct av_known_sender **place = &memory->senders; *place; place = &(*place)->next) {
        struct av_known_sender *sender = *place;
        if (memcmp(sender->id, id, sizeof sender->id) == 0) {
            *place = sender->next;
            return sender;
        }
    }
    return NULL;
}

static void forget_stalest(struct av_group_memory *memory)
{
    struct av_known_sender **last = &memory->senders;
    while ((*last)->next)
        last = &(*last)->next;
    memory->forgotten_until = AV_MAX(memory->forgotten_until, (*last)->latest_seconds);
    free(*last);
    *last = NULL;
    memory->count--;
}

static int note_arrival(struct av_group_memory *memory, const uint8_t *id, uint64_t number,
                        uint64_t sent)
{
    struct av_known_sender *sender = take_sender(memory, id);
    if (!sender) {
        sender = calloc(1, sizeof *sender);
        if (!sender)
            return -ENOMEM;
        memcpy(sender->id, id, sizeof sender->id);
        memory->count++;
    }
    sender->next = memory->senders;
    memory->senders = sender;
    if (!av_replay_is_new(&sender->window, number))
        return -EALREADY;
    av_replay_note(&sender->window, number);
    sender->latest_seconds = AV_MAX(sender->latest_seconds, sent);
    if (memory->count > AV_MOST_GROUP_SENDERS)
        forget_stalest(memory);
    return 0;
}

long av_group_open(const struct av_key *key, struct av_group_memory *memory, uint64_t seconds,
                   uint8_t *datagram, size_t length)
{
    if (length < AV_GROUP_OVERHEAD ||
        av_box_open(key, AV_SEALED_MULTICAST, NULL, datagram, length) < 0)
        return -EBADMSG;
    const uint8_t *id = datagram + AV_PREFIX_BYTES;
    const uint8_t *at = id + sizeof memory->senders->id;
    const uint64_t number = av_take64(&at);
    const uint64_t sent = av_take64(&at);
    if (AV_MAX(sent, seconds) - AV_MIN(sent, seconds) > AV_GROUP_SKEW_SECONDS)
        return -ETIME;
    const int error =
        sent <= memory->forgotten_until ? -EALREADY : note_arrival(memory, id, number, sent);
    return error ? error : (long)(length - AV_GROUP_OVERHEAD);
}

void av_group_forget(struct av_group_memory *memory)
{
    while (memory->senders) {
        struct av_known_sender *sender = memory->senders;
        memory->senders = sender->next;
        free(sender);
    }
    memory->count = 0;
}

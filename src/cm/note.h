/* The lookup's one message, and where it is sent. */
#ifndef AV_CM_NOTE_H
#define AV_CM_NOTE_H

#include "cm/manager.h"
#include "cm/name.h"
#include "seal/box.h"

#include <sys/un.h>

enum {
    AV_CM_NOTE_BYTES = 64,
    AV_CM_PACKED_BYTES = AV_CM_NOTE_BYTES + AV_BOX_OVERHEAD,
    /* A listener's door is at one of so many ports. */
    AV_CM_DOOR_CHOICES = 8,
};

enum av_cm_note_kind {
    AV_CM_NOTE_QUESTION = 1,
    AV_CM_NOTE_HERE,
    AV_CM_NOTE_NOT_HERE,
};

struct av_cm_note {
    enum av_cm_note_kind kind;
    uint8_t choice; /* the door that is asked; echoed, as the token is */
    uint64_t token;
    struct av_cm_name name;
    struct av_cm_place sender;
};

void av_cm_note_write(const struct av_cm_note *note, uint8_t bytes[AV_CM_NOTE_BYTES]);
bool av_cm_note_read(struct av_cm_note *note, const uint8_t *bytes, long length);
/* Whether the bytes look like a note of any version that is not sealed. */
bool av_cm_note_is_plain(const uint8_t *bytes, size_t length);

/* exchange.c: a note as a datagram. Packing returns the length, or 0 on failure. */
size_t av_cm_note_pack(const struct av_cm_note *note, uint8_t bytes[AV_CM_PACKED_BYTES]);
/* Returns 0, -EBADMSG, or -EKEYREJECTED, to which a door replies with a refusal. */
int av_cm_note_unpack(struct av_cm_note *note, const struct av_address *from,
                      uint8_t bytes[AV_CM_PACKED_BYTES], long length);
size_t av_cm_refusal_pack(uint8_t bytes[AV_CM_PACKED_BYTES]);

/* A note that arrives on a stream. */
struct av_cm_note_buffer {
    uint8_t bytes[AV_CM_PACKED_BYTES];
    uint8_t count;
    bool is_local;
    bool is_challenged;
    struct av_address peer;
    const struct av_cm_note *question; /* NULL at a door */
    uint8_t own_challenge[AV_CHALLENGE_BYTES];
    uint8_t peers_challenge[AV_CHALLENGE_BYTES];
};

/* For a stream that has just been connected. The question, if any, is sent now or in due course. */
bool av_cm_exchange_begin(struct av_cm_note_buffer *buffer, const struct av_cm_note *question,
                          int fd);
/* Returns 0 for a whole note, -EAGAIN, or -EPIPE for anything else, a second note included. */
int av_cm_note_receive(struct av_cm_note *note, struct av_cm_note_buffer *buffer, int fd);
bool av_cm_note_send(const struct av_cm_note *note, const struct av_cm_note_buffer *buffer, int fd);

uint16_t av_cm_door_port(const struct av_cm_name *name, unsigned choice);
/* The door's name on its own host. Returns the size. */
socklen_t av_cm_door_name(struct sockaddr_un *name, uint16_t port);
/* Such a stream ends in a reset, and leaves nothing in TIME_WAIT. */
void av_cm_end_abruptly(int fd);
/* Has the kernel break a tie whose other host has restarted, or is gone for good. */
void av_cm_keep_checking(int fd);

#endif

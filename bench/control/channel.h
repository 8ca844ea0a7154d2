/* Messages between two workers, on a stream socket. Each is a kind and a length, of two bytes each,
 * and that many bytes. Numbers have eight bytes; all are big-endian.
 *
 * Receiving anything but what is expected ends the worker, with the peer's reason if it gave one.
 */
#ifndef BENCH_CONTROL_CHANNEL_H
#define BENCH_CONTROL_CHANNEL_H

#include "base/basics.h"

enum message_kind {
    MESSAGE_DATA = 1,
    MESSAGE_FAILED,
    MESSAGE_SKIPPED,
};

/* Sending never fails: the next receive finds out why the peer has gone. */
void send_message(int channel, enum message_kind kind, const void *bytes, size_t size);
void send_bytes(int channel, const void *bytes, size_t size);
void send_numbers(int channel, const uint64_t *numbers, size_t count);
void send_number(int channel, uint64_t number);

void receive_bytes(int channel, void *bytes, size_t size);
void receive_text(int channel, char *text, size_t room);
void receive_numbers(int channel, uint64_t *numbers, size_t count);
uint64_t receive_number(int channel, uint64_t most);

/* Returns once the peer has come this far too. */
void meet(int channel);

bool has_message(int channel);

#endif

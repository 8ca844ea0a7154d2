#include "control/channel.h"

#include "control/worker.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_BODY_SIZE = 2048,
    NUMBERS_PER_MESSAGE = MAX_BODY_SIZE / sizeof(uint64_t),
};

struct header {
    uint16_t kind;
    uint16_t size;
};

void send_message(int channel, enum message_kind kind, const void *bytes, size_t size)
{
    struct {
        struct header header;
        uint8_t body[MAX_BODY_SIZE];
    } message;
    size = LESSER(size, sizeof message.body);
    message.header = (struct header){htobe16((uint16_t)kind), htobe16((uint16_t)size)};
    memcpy(message.body, bytes, size);
    send(channel, &message, sizeof message.header + size, MSG_NOSIGNAL);
}

void send_bytes(int channel, const void *bytes, size_t size)
{
    send_message(channel, MESSAGE_DATA, bytes, size);
}

void send_numbers(int channel, const uint64_t *numbers, size_t count)
{
    for (size_t done = 0; done < count; done += NUMBERS_PER_MESSAGE) {
        uint64_t part[NUMBERS_PER_MESSAGE];
        const size_t part_count = LESSER(count - done, COUNT(part));
        for (size_t i = 0; i < part_count; i++)
            part[i] = htobe64(numbers[done + i]);
        send_bytes(channel, part, part_count * sizeof *part);
    }
}

void send_number(int channel, uint64_t number)
{
    send_numbers(channel, &number, 1);
}

static void read_exactly(int channel, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t length = recv(channel, (char *)bytes + done, size - done, 0);
        if (length > 0)
            done += (size_t)length;
        else if (length == 0 || errno != EINTR)
            fail_case("the peer has gone");
    }
}

static noreturn void refuse_message(void)
{
    fail_case("the peer sent what the control protocol of anyverbs bench doesn't allow");
}

static size_t receive_up_to(int channel, void *bytes, size_t room)
{
    struct header header;
    read_exactly(channel, &header, sizeof header);
    const unsigned kind = be16toh(header.kind);
    const size_t size = be16toh(header.size);
    if (kind == MESSAGE_DATA && size <= room) {
        read_exactly(channel, bytes, size);
        return size;
    }
    struct reason why = {""};
    if ((kind != MESSAGE_FAILED && kind != MESSAGE_SKIPPED) || size >= sizeof why.text)
        refuse_message();
    read_exactly(channel, why.text, size);
    if (kind == MESSAGE_SKIPPED)
        skip_case("at the peer: %s", why.text);
    fail_case("at the peer: %s", why.text);
}

void receive_bytes(int channel, void *bytes, size_t size)
{
    if (receive_up_to(channel, bytes, size) != size)
        refuse_message();
}

void receive_text(int channel, char *text, size_t room)
{
    const size_t length = receive_up_to(channel, text, room - 1);
    text[length] = '\0';
    if (strlen(text) != length)
        refuse_message();
}

void receive_numbers(int channel, uint64_t *numbers, size_t count)
{
    for (size_t done = 0; done < count; done += NUMBERS_PER_MESSAGE)
        receive_bytes(channel, numbers + done,
                      LESSER(count - done, NUMBERS_PER_MESSAGE) * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = be64toh(numbers[i]);
}

uint64_t receive_number(int channel, uint64_t most)
{
    uint64_t number = 0;
    receive_numbers(channel, &number, 1);
    if (number > most)
        fail_case("the peer sent %" PRIu64 " where the most is %" PRIu64, number, most);
    return number;
}

void meet(int channel)
{
    send_number(channel, 0);
    receive_number(channel, 0);
}

bool has_message(int channel)
{
    return poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, 0) > 0;
}

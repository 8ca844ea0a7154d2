#include "sched/agent/protocol.h"

#include "core/system.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

void put_member(struct field_writer *writer, const struct member_card *card)
{
    put_text(writer, card->address);
    put_text(writer, card->name);
    put_text(writer, card->hostname);
    put_u64(writer, card->incarnation);
    put_u64(writer, card->silent_since);
}

void take_member(struct field_reader *reader, struct member_card *card)
{
    take_text_into(reader, card->address, sizeof card->address);
    take_text_into(reader, card->name, sizeof card->name);
    take_text_into(reader, card->hostname, sizeof card->hostname);
    card->incarnation = take_u64(reader);
    card->silent_since = take_u64(reader);
    reader->is_bad |= !mesh_is_node(card->address);
}

void put_node_view(struct field_writer *writer, const struct node_view *view)
{
    put_member(writer, &view->card);
    put_double(writer, view->cpus);
    put_double(writer, view->load);
    put_double(writer, view->pressure);
    put_double(writer, view->available_bytes);
    put_double(writer, view->age);
    put_text(writer, view->policy);
    put_u8(writer, (uint8_t)view->criu);
    put_text(writer, view->why_not);
}

void take_node_view(struct field_reader *reader, struct node_view *view)
{
    take_member(reader, &view->card);
    view->cpus = take_double(reader);
    view->load = take_double(reader);
    view->pressure = take_double(reader);
    view->available_bytes = take_double(reader);
    view->age = take_double(reader);
    take_text_into(reader, view->policy, sizeof view->policy);
    view->criu = take_u8(reader);
    take_text_into(reader, view->why_not, sizeof view->why_not);
}

void take_text_into(struct field_reader *reader, char *text, size_t size)
{
    snprintf(text, size, "%s", take_text(reader, size));
}

bool is_word(const char *text, const char *signs, size_t size)
{
    size_t length = 0;
    for (; text[length] != '\0'; length++) {
        const unsigned char sign = (unsigned char)text[length];
        if (!(isascii(sign) && isalnum(sign)) && !(length > 0 && strchr(signs, sign)))
            return false;
    }
    return length > 0 && length < size;
}

socklen_t agent_address(struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                                "anyverbs-agent-%u", geteuid());
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int connect_to_agent(void)
{
    struct sockaddr_un address;
    const socklen_t length = agent_address(&address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, length) == 0)
        return fd;
    const int error = -errno;
    av_close(&fd);
    return error;
}

uid_t user_at_other_end(int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 ? peer.uid : (uid_t)-1;
}

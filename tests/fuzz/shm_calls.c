#include "peer.h"
#include "peer_memory.h"
#include "rings.h"

#include "core/greeting.h"
#include "core/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/un.h>

enum {
    MOST_CALLS = 12,
    COOKIE = 0xc00c1e,
};

/* As docs/wire.md has it. */
struct hello {
    uint8_t greeting[AV_GREETING_BYTES];
    struct av_address address;
    uint32_t version;
    struct av_shm_sizes sizes;
};

static int listener, call_fd;
static unsigned call_count;

struct av_shm_connection *rig_connection(void)
{
    struct av_path *path = rig_path();
    return path ? av_shm_path_of(path)->connection : NULL;
}

static int open_socket(const struct av_location *location, bool calls)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "anyverbs/%s/%u",
                                av_address_format(&location->address).text, location->port);
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const struct sockaddr *any = (const struct sockaddr *)&name;
    EXPECT(fd >= 0 && (calls ? connect(fd, any, size) : bind(fd, any, size)) == 0);
    return fd;
}

void calls_open(void)
{
    listener = open_socket(&rig.peer, false);
    EXPECT(listen(listener, MOST_CALLS) == 0);
    call_fd = -1;
    call_count = 0;
}

void calls_hang_up(void)
{
    av_close(&call_fd);
}

void calls_close(void)
{
    calls_hang_up();
    av_close(&listener);
}

void calls_wake_rig(void)
{
    (void)av_send(call_fd, "", 1);
}

static int make_segment(struct av_shm_sizes sizes)
{
    struct av_shm_header header = {.cookie = COOKIE};
    peer_memory_open(header.cookie, &header.sides[0]);
    const size_t usual =
        AV_SHM_HEADER_BYTES + 2 * (sizes.cells * sizeof(struct av_cell) + sizes.bulk_bytes);
    const int fd = memfd_create("segment", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    EXPECT(fd >= 0 && write(fd, &header, sizeof header) == sizeof header);
    (void)!ftruncate(fd, (off_t)(input_near(usual) % (1 << 24)));
    if (!input_rarely())
        (void)fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK);
    return fd;
}

static void send_hello(int fd)
{
    struct hello hello = {
        .address = rig.peer.address,
        .version = AV_SHM_VERSION,
        .sizes = {(uint32_t)input_near(AV_FEWEST_CELLS), (uint32_t)input_near(AV_LEAST_BULK_BYTES)},
    };
    av_greeting_encode(&(struct av_transport_config){.identity = {1, 1}, .port = rig.peer.port},
                       hello.greeting);
    int segment = make_segment(hello.sizes);
    const int descriptors[] = {segment, segment};
    const size_t size = sizeof segment * (input_rarely() ? 2 * input_below(2) : 1);
    _Alignas(struct cmsghdr) uint8_t control[CMSG_SPACE(sizeof descriptors)] = {0};
    const struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control, &header, sizeof header);
    memcpy(control + CMSG_LEN(0), descriptors, size);
    struct iovec part = {&hello, input_garble(&hello, sizeof hello)};
    (void)av_sendmsg(fd, &(struct msghdr){.msg_iov = &part,
                                          .msg_iovlen = 1,
                                          .msg_control = control,
                                          .msg_controllen = size ? CMSG_SPACE(size) : 0});
    av_close(&segment);
}

void calls_connect(void)
{
    if (call_count++ >= MOST_CALLS)
        return;
    struct av_shm_connection *dialled = rig_connection();
    int fd = input_rarely() ? -1 : accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    const bool answers = fd >= 0;
    if (!answers) {
        fd = open_socket(&rig.self, true);
        send_hello(fd);
    } else if (dialled && !dialled->is_open) {
        peer_memory_open(dialled->header->cookie, dialled->peer);
        (void)av_send(fd, "", 1);
    }
    calls_hang_up();
    call_fd = fd;
    rig_progress(AV_MICROSECOND);
    peer_start();
    if (rig.transport->open_paths > 0)
        target_reached(answers ? "call answered" : "call taken");
}

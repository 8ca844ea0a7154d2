/* The numbers are those of docs/wire.md and docs/rdma_cm.md. */
#include "strangers.h"

#include "support/check.h"
#include "support/process.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PORT_BASE = 21000,
    ROCE_PORT = 4791,
    FIRST_CLAIMED_PORT = 30000,
    CLAIMED_PORTS = 30000,
    GREETING_BYTES = 20,
    FRAME_HEADER_BYTES = 16,
    JUNK_BYTES = 1400,
    HELLOS_IN_VOLLEY = 4,
    /* A host that reads many times slower than junk comes has its real packets dropped too. */
    SANITIZERS_PAUSE_MS = 5,
    MOST_HELD = 4000,
    MOST_VOLLEYS = 5000000,
};

static struct sockaddr_in host;
static uint64_t dice;
static int held[MOST_HELD];
static size_t room, held_count;

static void randomise(uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)test_random(&dice);
}

static void write_greeting(uint8_t *bytes, unsigned volley)
{
    const unsigned port = FIRST_CLAIMED_PORT + volley % CLAIMED_PORTS;
    const uint8_t start[] = {'A', 'V', 'B', 'S', 0, 1, (uint8_t)(port >> 8), (uint8_t)port};
    memcpy(bytes, start, sizeof start);
}

/* Each from a port of its own. */
static void send_datagram(uint16_t port, const uint8_t *bytes, size_t length)
{
    const int fd = CHECK_SYS(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
    host.sin_port = htons(port);
    (void)sendto(fd, bytes, length, 0, (const struct sockaddr *)&host, sizeof host);
    close(fd);
}

static void send_hello(uint16_t port, unsigned volley)
{
    enum {
        HELLO_THAT_ASKS = 0x09,
        BODY_BYTES = GREETING_BYTES + 4,
        TOKEN_AT = 8
    };
    uint8_t frame[FRAME_HEADER_BYTES + BODY_BYTES] = {HELLO_THAT_ASKS, 1, 0, BODY_BYTES};
    const uint32_t frame_bytes = htonl(JUNK_BYTES);
    randomise(frame + TOKEN_AT, sizeof(uint32_t));
    write_greeting(frame + FRAME_HEADER_BYTES, volley);
    memcpy(frame + FRAME_HEADER_BYTES + GREETING_BYTES, &frame_bytes, sizeof frame_bytes);
    send_datagram(port, frame, sizeof frame);
}

/* The connection stays open until thousands more have been made. */
static void call(const void *name, socklen_t size, const uint8_t *bytes, size_t length)
{
    const struct sockaddr *to = name;
    const int fd = CHECK_SYS(socket(to->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
    const struct linger at_once = {.l_onoff = 1};
    CHECK_SYS(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
    if (connect(fd, to, size) != 0 && errno != EINPROGRESS) {
        close(fd);
        return;
    }
    (void)send(fd, bytes, length, MSG_NOSIGNAL);
    if (held_count >= room)
        close(held[held_count % room]);
    held[held_count++ % room] = fd;
}

static void call_port(uint16_t port, const char *folder, const uint8_t *bytes, size_t length)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    const int name_length =
        snprintf(local.sun_path + 1, sizeof local.sun_path - 1, "anyverbs/%s/%u", folder, port);
    call(&local, offsetof(struct sockaddr_un, sun_path) + 1 + name_length, bytes, length);
    host.sin_port = htons(port);
    call(&host, sizeof host, bytes, length);
}

static void fire_volley(const struct target *target, unsigned volley)
{
    /* Silence, half a greeting, a whole one, and one with junk behind it. */
    static const size_t spoken[] = {0, GREETING_BYTES / 2, GREETING_BYTES, GREETING_BYTES, 100};
    const size_t length = spoken[volley % TEST_COUNT(spoken)];
    const uint16_t data_port = (uint16_t)(PORT_BASE + target->qp_number / 16384 - 1);
    const uint16_t door_port = PORT_BASE + 2943 + (0x1060000 + target->cm_port) % 2047;
    uint8_t junk[JUNK_BYTES];
    randomise(junk, sizeof junk);
    for (unsigned i = 0; i < HELLOS_IN_VOLLEY; i++)
        send_hello(data_port, volley);
    send_datagram(data_port, junk, test_random(&dice) % sizeof junk);
    send_datagram(volley % 2 ? ROCE_PORT : door_port, junk, test_random(&dice) % sizeof junk);
    call_port(door_port, "cm/door", junk, length);
    write_greeting(junk, volley);
    call_port(data_port, target->address, junk, length);
}

static _Noreturn void flood(const struct target *target, atomic_uint *volleys)
{
    enum {
        SPARE_DESCRIPTORS = 64
    };
    struct rlimit limit;
    CHECK_SYS(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    CHECK_SYS(setrlimit(RLIMIT_NOFILE, &limit));
    room = limit.rlim_cur - SPARE_DESCRIPTORS;
    room = room < MOST_HELD ? room : MOST_HELD;
    host.sin_family = AF_INET;
    CHECK_EQ(inet_pton(AF_INET, target->address, &host.sin_addr), 1);
    while (*volleys < MOST_VOLLEYS) {
        fire_volley(target, (*volleys)++);
        if (TEST_SANITIZED)
            test_sleep_ms(SANITIZERS_PAUSE_MS);
    }
    FAIL("the flood has outlasted its bound");
}

struct strangers strangers_start(const struct target *target)
{
    atomic_uint *volleys =
        mmap(NULL, sizeof *volleys, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(volleys != MAP_FAILED);
    const pid_t process = test_fork();
    if (process == 0)
        flood(target, volleys);
    return (struct strangers){process, volleys};
}

void strangers_stop(struct strangers strangers)
{
    int status;
    CHECK_SYS(kill(strangers.process, SIGKILL));
    CHECK_SYS(waitpid(strangers.process, &status, 0));
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    CHECK_SYS(munmap(strangers.volleys, sizeof *strangers.volleys));
}

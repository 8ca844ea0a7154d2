/* A mock of a broken shm peer. It calls this process's own device, in a network of our own. */
#include "backend_shm/layout.h"
#include "core/greeting.h"
#include "core/slot.h"
#include "support/host.h"
#include "support/process.h"
#include "support/work.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    PORT_BASE = 21000,
    MOCK_SLOT = 500,
    CELLS = AV_FEWEST_CELLS,
    SEGMENT_BYTES = AV_SHM_HEADER_BYTES + 2 * (CELLS * AV_SHM_LINE + AV_LEAST_BULK_BYTES),
    ROUNDS = 150,
};

struct hello {
    uint32_t magic;
    uint16_t wire_version, port;
    uint32_t identity[3];
    uint8_t address[16];
    uint32_t version, cells, bulk_bytes;
};

static struct hello good_hello(const struct test_end *device)
{
    struct hello hello = {
        .magic = htonl(0x41564253),
        .wire_version = htons(AV_WIRE_VERSION),
        .port = htons(PORT_BASE + MOCK_SLOT),
        .identity = {1, 1, 1},
        .version = AV_SHM_VERSION,
        .cells = CELLS,
        .bulk_bytes = AV_LEAST_BULK_BYTES,
    };
    memcpy(hello.address, test_card_of(device).gid.raw, sizeof hello.address);
    return hello;
}

static int make_segment(size_t bytes, int seals)
{
    int fd = CHECK_SYS(memfd_create("mock", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    CHECK_SYS(ftruncate(fd, (off_t)bytes));
    CHECK_SYS(fcntl(fd, F_ADD_SEALS, seals));
    return fd;
}

static int call(const struct test_end *device, struct hello *hello, size_t length, int segment,
                size_t copies)
{
    uint32_t slot;
    CHECK(av_slot_of_qp(device->qp->qp_num, &slot));
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int name_bytes = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "anyverbs/%s/%u",
                              device->side->address, PORT_BASE + slot);
    int fd = CHECK_SYS(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    CHECK_SYS(connect(fd, (struct sockaddr *)&name,
                      offsetof(struct sockaddr_un, sun_path) + 1 + name_bytes));
    const int segments[] = {segment, segment};
    union {
        struct cmsghdr header;
        uint8_t bytes[CMSG_SPACE(sizeof segments)];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(copies * sizeof segment),
                                      .cmsg_level = SOL_SOCKET,
                                      .cmsg_type = SCM_RIGHTS};
    memcpy(&control.bytes[CMSG_LEN(0)], segments, sizeof segments);
    const struct msghdr message = {.msg_iov = &(struct iovec){hello, length},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = copies ? sizeof control : 0};
    CHECK_SYS(sendmsg(fd, &message, MSG_NOSIGNAL));
    return fd;
}

/* False if the device hangs up. */
static bool hears_a_byte(int fd)
{
    char byte;
    WAIT_WHILE(!test_is_readable(fd))
    {
    }
    return recv(fd, &byte, 1, 0) == 1;
}

static void hang_up(int fd)
{
    (void)shutdown(fd, SHUT_WR);
    while (hears_a_byte(fd))
        continue;
    close(fd);
}

enum flaw {
    NO_FLAW,
    TWO_SEGMENTS,
    /* From here on it is refused. */
    CUT_SHORT,
    NO_SEGMENT,
    WRONG_MAGIC,
    OTHER_WIRE_VERSION,
    OTHER_VERSION,
    CELLS_NO_POWER_OF_TWO,
    SIZES_OVERFLOW,
    SEGMENT_TOO_SHORT,
    SEGMENT_CAN_SHRINK,
    SEGMENT_IS_READ_ONLY,
    FLAWS
};

static bool is_accepted(const struct test_end *device, enum flaw flaw)
{
    struct hello hello = good_hello(device);
    size_t bytes = SEGMENT_BYTES - (flaw == SEGMENT_TOO_SHORT ? AV_SHM_HEADER_BYTES : 0);
    hello.magic += flaw == WRONG_MAGIC;
    hello.wire_version += flaw == OTHER_WIRE_VERSION;
    hello.version += flaw == OTHER_VERSION;
    hello.bulk_bytes = flaw == SIZES_OVERFLOW ? UINT32_C(1) << 31 : hello.bulk_bytes;
    if (flaw == CELLS_NO_POWER_OF_TWO) {
        hello.cells++;
        bytes += 2 * AV_SHM_LINE;
    }
    int segment = make_segment(bytes, (flaw == SEGMENT_CAN_SHRINK ? 0 : F_SEAL_SHRINK) |
                                          (flaw == SEGMENT_IS_READ_ONLY ? F_SEAL_WRITE : 0));
    int fd = call(device, &hello, sizeof hello - (flaw == CUT_SHORT), segment,
                  (flaw != NO_SEGMENT) + (flaw == TWO_SEGMENTS));
    close(segment);
    const bool accepted = hears_a_byte(fd);
    hang_up(fd);
    return accepted;
}

static struct test_end *open_device(struct test_side *side)
{
    test_need_own_network(side);
    CHECK_SYS(unsetenv("ANYVERBS_PORT_BASE"));
    struct test_end *device = test_connect(side, NULL);
    test_ping(device);
    return device;
}

static void bad_hello_is_refused(struct test_side *side)
{
    struct test_end *device = open_device(side);
    const size_t descriptors = test_count_descriptors();
    for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
        test_note("flaw %d", flaw);
        CHECK_EQ(is_accepted(device, flaw), flaw < CUT_SHORT);
        WAIT_WHILE(test_count_descriptors() != descriptors)
        {
        }
    }
    test_ping(device);
}

/* Small numbers get further than large ones. */
static uint64_t odd_number(uint64_t *dice)
{
    return test_random(dice) >> test_random(dice) % 64;
}

__attribute__((no_sanitize("thread"))) static void leave_garbage(struct av_shm_header *header,
                                                                 uint64_t dice)
{
    volatile uint32_t *words = (void *)header;
    for (size_t i = 0; i < SEGMENT_BYTES / sizeof *words; i++)
        words[i] = (uint32_t)odd_number(&dice);
    struct av_cell *cells = (void *)((uint8_t *)header + AV_SHM_HEADER_BYTES);
    for (uint32_t i = 0; i < CELLS; i++) {
        const uint32_t kind = 1 + test_random(&dice) % AV_CELL_LOAN;
        cells[i].kind_and_length =
            kind << AV_CELL_KIND_SHIFT | (odd_number(&dice) & AV_CELL_LENGTH_MASK) >> dice % 28;
        cells[i].stamp = i + 1;
    }
}

/* The device has requests under way to the mock, so it also reads the mock's counters and cards. */
static void spoil_a_connection(struct test_end *device, unsigned round)
{
    int segment = make_segment(SEGMENT_BYTES, F_SEAL_SHRINK);
    struct av_shm_header *header =
        mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, segment, 0);
    CHECK(header != MAP_FAILED);
    header->sides[0].pointer_bytes = round % 2 ? sizeof(void *) : 0;
    header->sides[0].can_reach = round % 2;
    header->sides[0].mapped_at = (uintptr_t)header;
    header->sides[0].generation = 1;
    struct hello hello = good_hello(device);
    int fd = call(device, &hello, sizeof hello, segment, 1);
    CHECK(hears_a_byte(fd));

    struct test_options options = test_defaults();
    options.sibling = device;
    struct test_end *end = test_open(device->side, &options);
    struct test_card mock = test_card_of(end);
    mock.qp_number = av_slot_first_qp(MOCK_SLOT);
    test_aim(end, mock);
    test_advance(end, IBV_QPS_RTS);
    test_post(end, test_data_opcodes[round % TEST_DATA_OPCODES], 1, 0, end->memory.size);
    leave_garbage(header, round);
    (void)send(fd, "", 1, MSG_NOSIGNAL);
    /* The garbage may say that the mock is copying, and the device then waits until it hangs up. */
    (void)shutdown(fd, SHUT_WR);
    test_post(end, IBV_WR_SEND, 2, 0, end->memory.size);
    hang_up(fd);
    test_destroy_qp(end);
    test_verify_untouched(end->memory);
    CHECK_SYS(munmap(header, SEGMENT_BYTES));
    close(segment);
}

static void garbage_in_the_rings_harms_nobody(struct test_side *side)
{
    struct test_end *device = open_device(side);
    int usual_stderr = CHECK_SYS(dup(STDERR_FILENO));
    int capture = test_capture_stderr();
    for (unsigned round = 0; round < ROUNDS; round++) {
        test_note("round %u", round);
        spoil_a_connection(device, round);
        /* Or a sanitizer's report would be lost. */
        if (test_has_printed(capture, "can't make sense"))
            CHECK_SYS(dup2(usual_stderr, STDERR_FILENO));
    }
    CHECK(test_has_printed(capture, "can't make sense"));
    test_verify_untouched(device->memory);
    test_ping(device);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(bad_hello_is_refused, TEST_ALONE | TEST_SHARED),
    TEST_SCENARIO(garbage_in_the_rings_harms_nobody, TEST_ALONE | TEST_SHARED),
};

TEST_MAIN(scenarios)

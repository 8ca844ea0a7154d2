/* What a key hides, and that recorded frames do nothing when they are changed, repeated or sent
 * back. */
#include "seal/keys.h"
#include "seal/recording.h"
#include "support/host.h"
#include "support/work.h"

#include <arpa/inet.h>
#include <netinet/ip_icmp.h>
#include <unistd.h>

enum {
    LENGTH = 64,
    LONG_LENGTH = 20000,
    MOST_FRAMES = 48,
    SEED = 7,
    HELD_LENGTH = 1000,
};

static void record_requester(struct test_side *side)
{
    if (side->is_requester)
        test_link_record(side->link, TEST_REQUESTER);
    test_barrier(side);
}

static void post_write(struct test_end *end, size_t length)
{
    test_fill(end->memory.bytes, length, SEED);
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, length);
}

/* Both sides call it. The memory is blank again afterwards. */
static void finish_write(struct test_end *end, size_t length)
{
    if (end->side->is_requester)
        test_expect_send(end, 1, IBV_WC_SUCCESS);
    test_barrier(end->side);
    test_consume(end->memory.bytes, length, SEED);
    test_barrier(end->side);
}

static void write_pattern(struct test_end *end, size_t length)
{
    if (end->side->is_requester)
        post_write(end, length);
    finish_write(end, length);
}

static bool shows_pattern(struct recording recording)
{
    uint8_t start[16];
    test_fill(start, sizeof start, SEED);
    return recording_has(recording, start, sizeof start);
}

static void look_for_plaintext(struct test_side *side, const char *secret)
{
    use_key(secret);
    record_requester(side);
    struct test_end *end = test_connect(side, NULL);
    write_pattern(end, LENGTH);
    write_pattern(end, LONG_LENGTH);
    if (side->is_responder)
        return;
    const struct recording recording = end_recording(side);
    const uint64_t address = htobe64(end->peer.address);
    CHECK_EQ(shows_pattern(recording), !secret);
    CHECK_EQ(recording_has(recording, &address, sizeof address), !secret);
    CHECK(!recording_has(recording, "horse", strlen("horse")));
}

static void without_a_key_the_wire_shows_all(struct test_side *side)
{
    look_for_plaintext(side, NULL);
}

static void with_a_key_it_shows_no_payload_or_address(struct test_side *side)
{
    look_for_plaintext(side, RIGHT_SECRET);
}

struct frames {
    size_t count;
    struct test_frame at[MOST_FRAMES];
};

/* Both sides call it, and get the recorded frames that have a payload. */
static const struct frames *share_recording(struct test_side *side)
{
    static struct frames frames;
    const struct recording recording =
        side->is_requester ? end_recording(side) : (struct recording){0};
    frames.count = 0;
    for (size_t i = 0; i < recording.count && frames.count < MOST_FRAMES; i++)
        if (payload_length(&recording.frames[i]) > 0)
            frames.at[frames.count++] = recording.frames[i];
    if (side->is_requester)
        test_tell(side, &frames, sizeof frames);
    else
        test_hear(side, &frames, sizeof frames);
    CHECK_GE(frames.count, 1);
    return &frames;
}

static void expect_nothing_written(struct test_end *end)
{
    test_barrier(end->side);
    test_let_settle();
    if (end->side->is_responder)
        test_verify_untouched(end->memory);
    test_barrier(end->side);
}

static uint32_t session_of(const struct frames *frames)
{
    enum {
        SEALED_FRAME = 5,
        SESSION_AT = 4
    };
    uint32_t session = 0;
    for (size_t i = 0; i < frames->count; i++)
        if (payload_of(&frames->at[i])[0] == SEALED_FRAME)
            memcpy(&session, payload_of(&frames->at[i]) + SESSION_AT, sizeof session);
    CHECK(session != 0);
    return session;
}

static void expect_session_to_go_on(struct test_end *end, uint32_t session)
{
    record_requester(end->side);
    write_pattern(end, LENGTH);
    CHECK_EQ(session_of(share_recording(end->side)), session);
}

static struct test_end *connect_and_record(struct test_side *side, const struct frames **frames)
{
    use_key(RIGHT_SECRET);
    record_requester(side);
    struct test_end *end = test_connect(side, NULL);
    write_pattern(end, LENGTH);
    *frames = share_recording(side);
    return end;
}

static void replayed_or_reflected_session_leaves_the_live_one_alone(struct test_side *side)
{
    const int capture = test_capture_stderr();
    const struct frames *frames;
    struct test_end *end = connect_and_record(side, &frames);
    for (size_t i = 0; i < frames->count; i++)
        send_frame(side->is_requester ? frames->at[i] : reflected(&frames->at[i]));
    expect_nothing_written(end);
    test_verify_untouched(end->memory);
    expect_session_to_go_on(end, session_of(frames));
    CHECK(!test_has_printed(capture, "wrong key"));
}

/* The responder's host says that the port is closed, and that the frames are too long. */
static void icmp_leaves_a_live_session_alone(struct test_side *side)
{
    const struct frames *frames;
    struct test_end *end = connect_and_record(side, &frames);
    if (side->is_responder) {
        send_unreachable(&frames->at[frames->count - 1], ICMP_PORT_UNREACH);
        send_unreachable(&frames->at[frames->count - 1], ICMP_FRAG_NEEDED);
    }
    expect_nothing_written(end);
    write_pattern(end, LONG_LENGTH);
    expect_session_to_go_on(end, session_of(frames));
}

static void replayed_stream_is_hung_up_on(struct test_side *side)
{
    enum {
        ANSWER_BYTES = 152
    };
    const struct frames *frames;
    struct test_end *end = connect_and_record(side, &frames);
    if (side->is_requester) {
        struct sockaddr_in to = {.sin_family = AF_INET,
                                 .sin_port = htons(destination_port(&frames->at[0]))};
        memcpy(&to.sin_addr, &end->peer.gid.raw[12], sizeof to.sin_addr);
        const int fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
        CHECK_SYS(connect(fd, (const struct sockaddr *)&to, sizeof to));
        for (size_t i = 0; i < frames->count; i++)
            (void)send(fd, payload_of(&frames->at[i]), payload_length(&frames->at[i]),
                       MSG_NOSIGNAL);
        uint8_t reply[2 * ANSWER_BYTES];
        CHECK_EQ(recv(fd, reply, sizeof reply, MSG_WAITALL), ANSWER_BYTES);
        close(fd);
    }
    expect_nothing_written(end);
    record_requester(side);
    write_pattern(end, LENGTH);
    CHECK(side->is_responder || !recording_has(end_recording(side), "AVKY", strlen("AVKY")));
}

/* Both sides call it. The requester is cut off, and the responder gets the frame with its WRITE. */
static struct test_frame hold_back_a_write(struct test_end *end)
{
    struct test_side *side = end->side;
    struct test_frame held = {0};
    if (side->is_responder) {
        test_hear(side, &held, sizeof held);
        return held;
    }
    test_let_settle();
    test_link_set_faults(side->link, TEST_REQUESTER, &(struct test_faults){.drop_percent = 100});
    test_link_record(side->link, TEST_REQUESTER);
    post_write(end, HELD_LENGTH);
    WAIT_WHILE(test_link_counts(side->link, TEST_REQUESTER).bytes < HELD_LENGTH)
    test_sleep_ms(1);
    const struct recording recording = end_recording(side);
    for (size_t i = 0; i < recording.count && held.length == 0; i++)
        if (payload_length(&recording.frames[i]) > HELD_LENGTH)
            held = recording.frames[i];
    CHECK_GE(held.length, HELD_LENGTH);
    test_tell(side, &held, sizeof held);
    return held;
}

static void changed_frame_writes_nothing(struct test_side *side)
{
    const int capture = test_capture_stderr();
    const struct frames *frames;
    struct test_end *end = connect_and_record(side, &frames);
    const struct test_frame held = hold_back_a_write(end);
    if (side->is_responder)
        send_frame(with_last_bit_flipped(&held));
    expect_nothing_written(end);
    if (side->is_responder) {
        send_frame(held);
        WAIT_WHILE(is_tcp(&held)
                       ? !test_has_printed(capture, "forged or damaged")
                       : test_load_byte(&end->memory.bytes[HELD_LENGTH - 1]) == TEST_BLANK)
        continue;
        test_link_set_faults(side->link, TEST_REQUESTER, &(struct test_faults){0});
    }
    finish_write(end, HELD_LENGTH);
}

static void drop_arrivals_longer_than(const struct test_side *side, int length)
{
    test_configure(side,
                   "nft 'add table ip narrow; add chain ip narrow gate { type filter "
                   "hook input priority 0; }; "
                   "add rule ip narrow gate ip length gt %d drop' || exit 127",
                   length);
}

/* Without ICMP's word, it would take a second and a warning to find that out. */
static void icmp_that_losses_bear_out_shrinks_frames(struct test_side *side)
{
    const int capture = test_capture_stderr();
    const struct frames *frames;
    struct test_end *end = connect_and_record(side, &frames);
    if (side->is_responder) {
        drop_arrivals_longer_than(side, 576);
        send_unreachable(&frames->at[frames->count - 1], ICMP_FRAG_NEEDED);
    }
    test_barrier(side);
    write_pattern(end, LONG_LENGTH);
    CHECK(!test_has_printed(capture, "don't reach"));
}

/* The kernel sends past the route's MTU, and no ICMP comes. */
static void traffic_recovers_when_the_route_narrows(struct test_side *side)
{
    enum {
        ROUTE_MTU = 1280
    };
    const int capture = test_capture_stderr();
    const struct frames *frames;
    struct test_end *end = connect_and_record(side, &frames);
    if (side->is_requester)
        test_configure(side, "ip route add 10.77.0.3 dev eth0 mtu %d", ROUTE_MTU);
    else
        drop_arrivals_longer_than(side, ROUTE_MTU);
    test_barrier(side);
    write_pattern(end, LONG_LENGTH);
    CHECK(side->is_responder || test_has_printed(capture, "trying 1252"));
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(without_a_key_the_wire_shows_all, TEST_RELAY),
    TEST_SCENARIO(with_a_key_it_shows_no_payload_or_address, TEST_RELAY),
    TEST_SCENARIO(changed_frame_writes_nothing, TEST_RELAY),
    TEST_SCENARIO(replayed_or_reflected_session_leaves_the_live_one_alone,
                  TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(icmp_leaves_a_live_session_alone, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(replayed_stream_is_hung_up_on, TEST_RELAY | TEST_ON_TCP),
    TEST_SCENARIO(icmp_that_losses_bear_out_shrinks_frames, TEST_RELAY | TEST_ON_UDP),
    TEST_SCENARIO(traffic_recovers_when_the_route_narrows, TEST_RELAY | TEST_ON_UDP),
};

TEST_MAIN(scenarios)

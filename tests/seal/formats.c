/* The sealed formats, as functions on bytes. */
#include "seal/group.h"
#include "seal/key_file.h"
#include "seal/key_text.h"
#include "seal/record.h"
#include "unit/unit.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define TEXT(literal) literal, sizeof(literal) - 1

enum {
    BODY_BYTES = 40,
    FRAME_BYTES = BODY_BYTES + AV_SEALED_OVERHEAD,
    RECORD_BYTES = BODY_BYTES + AV_RECORD_OVERHEAD,
    GROUP_BYTES = BODY_BYTES + AV_GROUP_OVERHEAD,
    NOW = 1700000000,
};

static const uint8_t body[BODY_BYTES] = "what the frame carries";

static struct av_key make_key(uint8_t seed)
{
    struct av_key key;
    struct av_reason why;
    assert_int_equal(av_sodium_load(&key.sodium, &why), 0);
    av_key_expand(&key, (uint8_t[AV_KEY_BYTES]){seed});
    return key;
}

static void expect_secret(const char *file, size_t length, const char *secret, size_t secret_length)
{
    uint8_t bytes[64];
    struct av_reason why;
    memcpy(bytes, file, length);
    assert_int_equal(av_key_text_extract(bytes, length, &why), secret_length);
    assert_memory_equal(bytes, secret, secret_length);
}

static void text_is_the_same_however_it_was_saved(void **state)
{
    (void)state;
    expect_secret(TEXT("01234567 89abcdef"), TEXT("01234567 89abcdef"));
    expect_secret(TEXT("\xef\xbb\xbf 01234567\r\n89abcdef \r\n\r\n"), TEXT("01234567 89abcdef"));
    expect_secret(TEXT("\xff\xfeg\0h\0i\0j\0k\0l\0m\0n\0o\0p\0q\0r\0s\0t\0u\0v\0\r\0\n\0"),
                  TEXT("ghijklmnopqrstuv"));
    expect_secret(TEXT("zw\xc3\xb6lf Boxk\xc3\xa4mpfer\r\n"),
                  TEXT("zw\xc3\xb6lf Boxk\xc3\xa4mpfer"));
}

static void binary_is_taken_as_it_is(void **state)
{
    (void)state;
    expect_secret(TEXT(" \xff  456789abcd\r\n"), TEXT(" \xff  456789abcd\r\n"));
    expect_secret(TEXT(" \0  456789abcd\r\n"), TEXT(" \0  456789abcd\r\n"));
}

static void key_outlasts_the_right_to_read_it(void **state)
{
    (void)state;
    char path[] = "/tmp/anyverbs-key-XXXXXX";
    const int fd = mkstemp(path);
    assert_int_equal(write(fd, body, sizeof body), sizeof body);
    close(fd);
    struct av_reason why;
    const struct av_key *key;
    const int first = av_key_file_check(path, &why);
    unlink(path);
    assert_int_equal(first, 0);
    assert_int_equal(av_key_file_check(path, &why), 0);
    assert_int_equal(av_key_file_open(path, &key, &why), 0);
}

static void shake_hands(const struct av_key keys[2], struct av_session sessions[2])
{
    struct av_offer offers[2] = {0};
    struct av_handshake heard[2];
    for (int i = 0; i < 2; i++) {
        assert_true(av_offer_open(&keys[i], &offers[i]));
        heard[1 - i] = av_handshake_make(&keys[i], i ? AV_SEALED_ANSWER : AV_SEALED_CALL,
                                         &offers[i], i ? &heard[1] : NULL);
    }
    assert_true(av_offer_is_echoed(&offers[0], &heard[0]));
    for (int i = 0; i < 2; i++) {
        assert_true(av_session_start(&sessions[i], &keys[i], &offers[i], &heard[i]));
        assert_false(av_offer_is_echoed(&offers[i], &heard[i]));
        assert_false(av_session_start(&sessions[i], &keys[i], &offers[i], &heard[i]));
    }
}

static void start_pair(struct av_session sessions[2], bool may_use_aes)
{
    static struct av_key keys[2];
    keys[0] = keys[1] = make_key(1);
    keys[1].sodium.has_aes &= may_use_aes;
    shake_hands(keys, sessions);
    assert_int_equal(sessions[0].out.uses_aes, keys[1].sodium.has_aes);
}

static void handshake_takes_the_key_and_every_bit(void **state)
{
    (void)state;
    const struct av_key key = make_key(1);
    const struct av_key other = make_key(2);
    const struct av_handshake call = {
        .kind = AV_SEALED_CALL, .session = 9, .from.port = 1, .to.port = 2, .offer = {3}};
    uint8_t bytes[AV_HANDSHAKE_BYTES];
    av_handshake_write(&key, &call, bytes);
    struct av_handshake heard;
    assert_true(av_handshake_read(&key, bytes, sizeof bytes, &heard));
    assert_int_equal(heard.session, 9);
    assert_true(av_handshake_is_between(&heard, &call.from, &call.to));
    assert_false(av_handshake_is_between(&heard, &call.to, &call.from));
    assert_false(av_handshake_read(&other, bytes, sizeof bytes, &heard));
    assert_false(av_handshake_read(&key, bytes, sizeof bytes - 1, &heard));
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        const bool is_only_a_hint = bit / 8 == 4 || (bit / 8 >= 6 && bit / 8 < AV_PREFIX_BYTES);
        assert_int_equal(av_handshake_read(&key, bytes, sizeof bytes, &heard), is_only_a_hint);
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static void offer_of_zeroes_starts_no_session(void **state)
{
    (void)state;
    const struct av_key key = make_key(1);
    struct av_offer offer = {0};
    struct av_session session = {0};
    assert_true(av_offer_open(&key, &offer));
    assert_false(av_session_start(&session, &key, &offer, &(struct av_handshake){0}));
    assert_int_equal(session.id, 0);
}

static void make_frame(struct av_session *session, uint8_t frame[FRAME_BYTES])
{
    memcpy(&frame[AV_SEALED_HEADER_BYTES], body, sizeof body);
    assert_int_equal(av_seal_frame(session, frame, sizeof body), FRAME_BYTES);
}

static bool opens(struct av_session *session, struct av_replay_window *window, const uint8_t *frame)
{
    uint8_t opened[FRAME_BYTES];
    if (av_open_frame(session, window, frame, FRAME_BYTES, opened) < 0)
        return false;
    assert_memory_equal(opened, body, sizeof body);
    return true;
}

static void frame_opens_once_unchanged_and_at_its_peer_only(void **state)
{
    (void)state;
    for (int may_use_aes = 0; may_use_aes < 2; may_use_aes++) {
        struct av_session ends[2];
        struct av_session later[2];
        start_pair(ends, may_use_aes);
        start_pair(later, may_use_aes);
        later[1].id = ends[1].id;
        struct av_replay_window window = {0};
        uint8_t frame[FRAME_BYTES];
        make_frame(&ends[0], frame);
        for (size_t bit = 0; bit < 8 * sizeof frame; bit++) {
            frame[bit / 8] ^= (uint8_t)(1 << bit % 8);
            assert_false(opens(&ends[1], &window, frame));
            frame[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        assert_false(opens(&ends[0], &window, frame));
        assert_false(opens(&later[1], &window, frame));
        assert_true(opens(&ends[1], &window, frame));
        assert_false(opens(&ends[1], &window, frame));
    }
}

static void frames_may_overtake_each_other_as_the_key_changes(void **state)
{
    (void)state;
    struct av_session ends[2];
    start_pair(ends, true);
    ends[0].out.next = AV_MESSAGES_PER_EPOCH - 1;
    uint8_t frames[3][FRAME_BYTES];
    make_frame(&ends[0], frames[0]);
    const struct av_epoch before = ends[0].out.epoch;
    make_frame(&ends[0], frames[1]);
    make_frame(&ends[0], frames[2]);
    assert_memory_not_equal(before.key, ends[0].out.epoch.key, AV_KEY_BYTES);
    struct av_replay_window window = {0};
    assert_true(opens(&ends[1], &window, frames[1]));
    assert_true(opens(&ends[1], &window, frames[0]));
    assert_true(opens(&ends[1], &window, frames[2]));
}

static void window_agrees_with_a_full_record(void **state)
{
    (void)state;
    static bool seen[1 << 20];
    struct av_replay_window window = {0};
    uint64_t seed = 1;
    for (uint64_t end = 0; end < sizeof seen - 2 * AV_REPLAY_WINDOW;) {
        const uint64_t step = draw_below(&seed, AV_REPLAY_WINDOW + 100);
        const uint64_t number =
            draw_below(&seed, 50) == 0 ? end + step : end - (step < end ? step : end);
        const bool is_new = !seen[number] && number + AV_REPLAY_WINDOW >= end;
        assert_int_equal(av_replay_is_new(&window, number), is_new);
        if (is_new) {
            av_replay_note(&window, number);
            seen[number] = true;
            end = number < end ? end : number + 1;
        }
    }
}

static long open_copy(struct av_session *session, const uint8_t *record, size_t length)
{
    uint8_t copy[RECORD_BYTES];
    memcpy(copy, record, sizeof copy);
    return av_open_record(session, copy, length);
}

static void records_open_whole_and_in_order(void **state)
{
    (void)state;
    struct av_session ends[2];
    start_pair(ends, true);
    uint8_t records[2][RECORD_BYTES] = {0};
    for (int i = 0; i < 2; i++)
        assert_int_equal(av_seal_record(&ends[0], records[i], BODY_BYTES), RECORD_BYTES);
    for (size_t length = 0; length < RECORD_BYTES; length++)
        assert_int_equal(open_copy(&ends[1], records[0], length), -EAGAIN);
    assert_int_equal(open_copy(&ends[0], records[0], RECORD_BYTES), -EBADMSG);
    assert_int_equal(open_copy(&ends[1], records[1], RECORD_BYTES), -EBADMSG);
    assert_int_equal(open_copy(&ends[1], records[0], RECORD_BYTES), BODY_BYTES);
    assert_int_equal(open_copy(&ends[1], records[0], RECORD_BYTES), -EBADMSG);
    assert_int_equal(open_copy(&ends[1], records[1], RECORD_BYTES), BODY_BYTES);
    assert_int_equal(open_copy(&ends[1], (uint8_t[RECORD_BYTES]){0, 0, 0x80, 1}, 4), -EBADMSG);
}

static long hear(const struct av_key *key, struct av_group_memory *memory, uint64_t seconds,
                 const uint8_t *datagram)
{
    uint8_t copy[GROUP_BYTES];
    memcpy(copy, datagram, sizeof copy);
    return av_group_open(key, memory, seconds, copy, sizeof copy);
}

static void multicast_is_taken_once_even_from_a_forgotten_sender(void **state)
{
    (void)state;
    const struct av_key key = make_key(1);
    struct av_group_sender sender = {0};
    struct av_group_memory memory = {0};
    uint8_t first[GROUP_BYTES] = {0};
    assert_int_equal(av_group_seal(&key, &sender, NOW, first, BODY_BYTES), 0);
    av_group_sender_start(&sender);
    assert_int_equal(av_group_seal(&key, &sender, NOW, first, BODY_BYTES), GROUP_BYTES);
    assert_int_equal(hear(&key, &memory, NOW + AV_GROUP_SKEW_SECONDS + 1, first), -ETIME);
    assert_int_equal(hear(&key, &memory, NOW - AV_GROUP_SKEW_SECONDS, first), BODY_BYTES);
    assert_int_equal(hear(&key, &memory, NOW, first), -EALREADY);
    for (int i = 0; i < AV_MOST_GROUP_SENDERS; i++) {
        uint8_t datagram[GROUP_BYTES] = {0};
        av_group_sender_start(&sender);
        av_group_seal(&key, &sender, NOW + 1, datagram, BODY_BYTES);
        assert_int_equal(hear(&key, &memory, NOW, datagram), BODY_BYTES);
    }
    assert_int_equal(memory.count, AV_MOST_GROUP_SENDERS);
    assert_int_equal(hear(&key, &memory, NOW, first), -EALREADY);
    av_group_forget(&memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_the_same_however_it_was_saved),
        cmocka_unit_test(binary_is_taken_as_it_is),
        cmocka_unit_test(key_outlasts_the_right_to_read_it),
        cmocka_unit_test(handshake_takes_the_key_and_every_bit),
        cmocka_unit_test(offer_of_zeroes_starts_no_session),
        cmocka_unit_test(frame_opens_once_unchanged_and_at_its_peer_only),
        cmocka_unit_test(frames_may_overtake_each_other_as_the_key_changes),
        cmocka_unit_test(window_agrees_with_a_full_record),
        cmocka_unit_test(records_open_whole_and_in_order),
        cmocka_unit_test(multicast_is_taken_once_even_from_a_forgotten_sender),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

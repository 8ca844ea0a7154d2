/* The bytes of wire version 1, which later releases must still understand, and the arithmetic of
 * fragments and QP numbers. */
#include "backend_raw/datagram.h"
#include "core/fragment.h"
#include "core/greeting.h"
#include "core/slot.h"
#include "link/frame.h"
#include "unit.h"

static void a_piece_has_its_documented_bytes(void **state)
{
    (void)state;
    static const uint8_t expected[] = {0x02, 0x01, 0x02, 0x03, 0x45, 0x04, 0x05, 0x06, 0x07, 0x08,
                                       0x09, 0x0a, 0x03, 0x00, 0x07, 0xd0, 0x00, 0x00, 0x27, 0x10,
                                       0x00, 0x00, 0x2e, 0xe0, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16,
                                       0x17, 0x18, 0x21, 0x22, 0x23, 0x24, 0x31, 0x32, 0x33, 0x34};
    struct av_piece piece = {
        .kind = AV_PIECE_WRITE,
        .flags = AV_PIECE_FIRST | AV_PIECE_IMMEDIATE | AV_PIECE_EXTENT,
        .attempt = 7,
        .detail = 3,
        .destination = 0x010203,
        .source = 0x040506,
        .psn = 0x08090a,
        .length = 2000,
        .offset = 10000,
        .total = 12000,
        .remote_address = 0x1112131415161718,
        .rkey = 0x21222324,
        .immediate = htonl(0x31323334),
    };
    for (unsigned round = 0; round < 2; round++) {
        uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
        assert_int_equal(av_piece_encode(&piece, header), sizeof expected);
        assert_memory_equal(header, expected, sizeof expected);
        piece = (struct av_piece){0};
        assert_true(av_piece_decode(expected, &piece));
    }
}

static void a_datagram_has_its_documented_bytes(void **state)
{
    (void)state;
    static const uint8_t expected[] = {0x61, 0x01, 0x02, 0x03, 0x03, 0x04, 0x05, 0x06, 0x00, 0x00,
                                       0x00, 0x00, 0x01, 0x00, 0x10, 0x00, 0x11, 0x12, 0x13, 0x14,
                                       0x15, 0x16, 0x17, 0x18, 0x21, 0x22, 0x23, 0x24};
    struct av_piece piece = {
        .kind = AV_PIECE_SEND,
        .service = AV_SERVICE_UD,
        .flags = AV_PIECE_FIRST | AV_PIECE_LAST,
        .detail = 1,
        .destination = 0x010203,
        .source = 0x040506,
        .length = 4096,
        .operand = 0x1112131415161718,
        .selector = 0x21222324,
    };
    uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
    assert_int_equal(av_piece_encode(&piece, header), sizeof expected);
    assert_memory_equal(header, expected, sizeof expected);
    assert_true(av_piece_decode(header, &piece));
    piece.length++;
    av_piece_encode(&piece, header);
    assert_false(av_piece_decode(header, &piece));
}

static void every_header_is_as_long_as_its_start_says(void **state)
{
    (void)state;
    unsigned known = 0;
    for (unsigned code = 0; code <= UINT8_MAX; code++) {
        for (unsigned flags = 0; flags <= UINT8_MAX; flags++) {
            const uint8_t start[AV_PIECE_MAX_HEADER_BYTES] = {(uint8_t)code, 0, 0, 0,
                                                              (uint8_t)flags};
            const uint32_t length = av_piece_header_length(start);
            if (length == 0)
                continue;
            uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
            struct av_piece piece;
            (void)av_piece_decode(start, &piece);
            assert_int_equal(av_piece_encode(&piece, header), length);
            assert_memory_equal(header, start, length);
            known += flags == 0;
        }
    }
    /* RC, UC, XRC, UD and the note; the first three have two variants. */
    assert_int_equal(known, 10 + 6 + 6 + 1 + 1 + 3 * 2);
}

static void a_frame_has_its_documented_bytes(void **state)
{
    (void)state;
    static const uint8_t expected[] = {0x12, 0xff, 0x05, 0xb0, 1, 2,  3,  4,
                                       5,    6,    7,    8,    9, 10, 11, 12};
    uint8_t header[AV_FRAME_HEADER_BYTES];
    av_frame_encode(&(struct av_frame){AV_FRAME_DATA, AV_FRAME_MORE, 255, 1456, 0x01020304,
                                       0x05060708, 0x090a0b0c},
                    header);
    assert_memory_equal(header, expected, sizeof expected);
}

static void a_greeting_of_another_version_is_refused(void **state)
{
    (void)state;
    uint8_t expected[] = {'A', 'V', 'B', 'S', 0, 1, 0x52, 0x08, 1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 1};
    const struct av_transport_config self = {.identity = {0x0102030405060708, 1}, .port = 21000};
    const struct av_address from = av_address_from_ipv4(htonl(INADDR_LOOPBACK));
    uint8_t bytes[AV_GREETING_BYTES];
    struct av_greeting greeting;
    av_greeting_encode(&self, bytes);
    assert_memory_equal(bytes, expected, sizeof expected);
    assert_true(av_greeting_decode(expected, &from, &greeting));
    assert_int_equal(greeting.port, 21000);
    expected[5] = 2;
    assert_false(av_greeting_decode(expected, &from, &greeting));
}

static bool is_accepted(const uint8_t *datagram, size_t length)
{
    struct av_location from;
    uint32_t payload_length;
    return av_datagram_parse(datagram, length, &from, &payload_length) &&
           av_datagram_checksum_is_right(datagram, payload_length);
}

static void any_flipped_bit_or_missing_byte_spoils_a_datagram(void **state)
{
    (void)state;
    static const uint8_t mac[ETH_ALEN];
    const struct av_location from = {av_address_from_ipv4(htonl(0xc0000201)), 21000};
    const struct av_location to = {av_address_from_ipv4(htonl(0xc0000202)), 21001};
    struct av_datagram_template template;
    uint64_t seed = 1;
    av_datagram_prepare(&template, &from, mac, &to, mac);
    for (uint32_t payload = 0; payload < 40; payload++) {
        uint8_t datagram[AV_DATAGRAM_HEADER_BYTES + 40];
        const size_t length = AV_DATAGRAM_HEADER_BYTES + payload;
        draw_bytes(&seed, datagram, sizeof datagram);
        av_datagram_stamp(&template, payload, datagram);
        av_datagram_finish_checksum(datagram, payload);
        assert_true(is_accepted(datagram, sizeof datagram)); /* as Ethernet pads it */
        assert_false(is_accepted(datagram, length - 1));
        for (size_t bit = 8 * AV_IP_OFFSET; bit < 8 * length; bit++) {
            datagram[bit / 8] ^= (uint8_t)(1U << bit % 8);
            assert_false(is_accepted(datagram, length));
            datagram[bit / 8] ^= (uint8_t)(1U << bit % 8);
        }
    }
}

static void fragments_go_last_to_first_and_the_short_one_leads(void **state)
{
    (void)state;
    static const uint32_t expected[][3] = {
        {10000, 2000, AV_PIECE_FIRST}, {5000, 5000, 0}, {0, 5000, AV_PIECE_LAST}};
    uint32_t sent = 0;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct av_piece piece = {.total = 12000};
        av_fragment_next(&(struct av_fragmenting){5000, true}, NULL, sent, &piece);
        assert_int_equal(piece.offset, expected[i][0]);
        assert_int_equal(piece.length, expected[i][1]);
        assert_int_equal(piece.flags, expected[i][2] | AV_PIECE_EXTENT);
        sent += piece.length;
    }
}

static void fragments_tile_the_longest_message(void **state)
{
    (void)state;
    const struct ibv_sge sges[] = {
        {.length = 0}, {.length = 7}, {.length = AV_MAX_MESSAGE_BYTES - 8}, {.length = 1}};
    for (unsigned reverse = 0; reverse < 2; reverse++) {
        uint32_t sent = 0;
        struct av_piece piece;
        do {
            piece = (struct av_piece){.total = AV_MAX_MESSAGE_BYTES};
            av_fragment_next(&(struct av_fragmenting){1000003, reverse}, sges, sent, &piece);
            assert_in_range(piece.length, 1, 1000003);
            assert_int_equal(piece.offset, reverse ? piece.total - sent - piece.length : sent);
            sent += piece.length;
        } while (!(piece.flags & AV_PIECE_LAST));
        assert_int_equal(sent, AV_MAX_MESSAGE_BYTES);
    }
}

static void a_message_uses_a_psn_for_each_packet(void **state)
{
    (void)state;
    assert_int_equal(av_psn_count(0, IBV_MTU_1024), 1);
    assert_int_equal(av_psn_count(1024, IBV_MTU_1024), 1);
    assert_int_equal(av_psn_count(1025, IBV_MTU_1024), 2);
    assert_int_equal(av_psn_count(AV_MAX_MESSAGE_BYTES, IBV_MTU_256), AV_PSN_WINDOW);
}

static void every_qp_number_points_to_its_slot(void **state)
{
    (void)state;
    uint32_t found;
    for (uint32_t slot = 0; slot < AV_SLOTS; slot++) {
        const uint32_t first = av_slot_first_qp(slot);
        assert_true(av_slot_of_qp(first, &found) && found == slot);
        assert_true(av_slot_of_qp(first + av_slot_qp_count(slot) - 1, &found) && found == slot);
    }
    assert_false(av_slot_of_qp(0, &found));
    assert_false(av_slot_of_qp(1, &found));
    assert_false(av_slot_of_qp(0xffffff, &found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_piece_has_its_documented_bytes),
        cmocka_unit_test(a_datagram_has_its_documented_bytes),
        cmocka_unit_test(every_header_is_as_long_as_its_start_says),
        cmocka_unit_test(a_frame_has_its_documented_bytes),
        cmocka_unit_test(a_greeting_of_another_version_is_refused),
        cmocka_unit_test(any_flipped_bit_or_missing_byte_spoils_a_datagram),
        cmocka_unit_test(fragments_go_last_to_first_and_the_short_one_leads),
        cmocka_unit_test(fragments_tile_the_longest_message),
        cmocka_unit_test(a_message_uses_a_psn_for_each_packet),
        cmocka_unit_test(every_qp_number_points_to_its_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

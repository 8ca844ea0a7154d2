/* The check of a payload finds any one wrong byte, and looks at nothing beyond its end. */
#include "measure/payload.h"
#include "unit.h"

TEST(every_byte_counts)
{
    for (uint32_t size = 1; size <= 33; size++) {
        const struct payload payload = payload_create(size, 1);
        assert_false(payload_matches(&payload, size, 1));
        memcpy(payload.in, payload.out, size);
        assert_true(payload_matches(&payload, size, 1));
        for (uint32_t i = 0; i < size; i++) {
            payload.in[i] = 0;
            assert_false(payload_matches(&payload, size, 1));
            payload.in[i] = payload.out[i];
        }
    }
}

TEST(own_bytes_do_not_pass_for_the_peers)
{
    for (uint32_t size = 1; size <= 8; size++) {
        const struct payload payload = payload_create(size, 0);
        memcpy(payload.in, payload.out, size);
        assert_false(payload_matches(&payload, size, 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_byte_counts),
                                       cmocka_unit_test(own_bytes_do_not_pass_for_the_peers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

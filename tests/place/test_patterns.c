/* Each collective's messages do its job, for any size of group. */
#include "place/patterns.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    MOST = 40
};

/* Bit j of heard[i]: something of j's has reached i. Returns the sum of the shares. */
static double spread(const struct algorithm *algorithm, uint64_t heard[MOST])
{
    struct transfer transfers[MOST];
    double shares = 0;
    for (uint32_t i = 0; i < algorithm->size; i++)
        heard[i] = UINT64_C(1) << i;
    size_t count;
    for (uint32_t round = 0; (count = algorithm_round(algorithm, round, transfers)) > 0; round++) {
        uint64_t before[MOST];
        memcpy(before, heard, sizeof before);
        assert_true(count <= algorithm->size);
        for (size_t i = 0; i < count; i++) {
            assert_true(transfers[i].from < algorithm->size && transfers[i].to < algorithm->size);
            assert_int_not_equal(transfers[i].from, transfers[i].to);
            heard[transfers[i].to] |= before[transfers[i].from];
            shares += transfers[i].share;
        }
    }
    return shares;
}

static void check(const struct algorithm *algorithm)
{
    const struct collective kind = {.pattern = algorithm->pattern};
    const uint32_t size = algorithm->size;
    uint64_t heard[MOST] = {0};
    const double shares = spread(algorithm, heard);
    for (uint32_t i = 0; i < size; i++) {
        if (spreads_from_root(&kind))
            assert_true(heard[i] >> algorithm->root & 1);
        else if (!gathers_at_root(&kind) || i == algorithm->root)
            assert_int_equal(heard[i], (UINT64_C(1) << size) - 1);
    }
    if (spreads_from_root(&kind) || gathers_at_root(&kind))
        assert_int_equal(shares, size - 1);
    if (kind.pattern == AV_TRACE_ALLGATHER)
        assert_int_equal(shares, size * (size - 1));
    if (kind.pattern == AV_TRACE_ALLREDUCE && algorithm->is_for_long)
        assert_int_equal(shares, 2 * (size - 1));
}

static void data_reaches_all_who_need_it(void **state)
{
    (void)state;
    for (int pattern = 0; pattern < AV_TRACE_PATTERNS; pattern++)
        for (uint32_t size = 1; size <= MOST; size++)
            for (uint32_t root = 0; root < size; root += 3)
                for (int is_long = 0; is_long < 2; is_long++)
                    check(&(struct algorithm){size, root, (uint8_t)pattern, is_long});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(data_reaches_all_who_need_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Text stays text in CSV, JSON and gnuplot scripts. */
#include "output/quoting.h"
#include "unit.h"

static const char *quoted(void (*quote)(FILE *, const char *), const char *text)
{
    FILE *file = start_capture();
    quote(file, text);
    return finish_capture(file);
}

TEST(csv_keeps_one_cell_and_no_formula)
{
    static const char *const pairs[][2] = {
        {"", "\"\""},          {"a,\"b\"", "\"a,\"\"b\"\"\""},
        {"=1+1", "\"'=1+1\""}, {"  +1", "\"'  +1\""},
        {"-1", "\"'-1\""},     {"@SUM(A1)", "\"'@SUM(A1)\""},
        {"\t=1", "\"?=1\""},   {"a\r\n=1", "\"a?\?=1\""},
    };
    for (size_t i = 0; i < COUNT(pairs); i++)
        assert_string_equal(quoted(quote_for_csv, pairs[i][0]), pairs[i][1]);
}

TEST(json_is_escaped_and_valid_utf8)
{
    assert_string_equal(quoted(quote_for_json, "a\"b\\c\nd"), "\"a\\\"b\\\\c?d\"");
    assert_string_equal(quoted(quote_for_json, "s\xc3\xa3o \xe2\x82\xac \xf0\x9f\x90\xa7"),
                        "\"s\xc3\xa3o \xe2\x82\xac \xf0\x9f\x90\xa7\"");
    /* A stray byte, an overlong form, a surrogate, and a character that is cut short. */
    assert_string_equal(quoted(quote_for_json, "\xff \xc0\xaf \xed\xa0\x80 \xe2\x82"),
                        "\"? ?? ??? ??\"");
}

TEST(gnuplot_gets_no_command_macro_or_new_line)
{
    assert_string_equal(quoted(quote_for_gnuplot, "`id`@m"), "\"\\140id\\140\\100m\"");
    assert_string_equal(quoted(quote_for_gnuplot, "\\\";x\n!y"), "\"?';x?!y\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_keeps_one_cell_and_no_formula),
        cmocka_unit_test(json_is_escaped_and_valid_utf8),
        cmocka_unit_test(gnuplot_gets_no_command_macro_or_new_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

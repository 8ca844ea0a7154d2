/* check_mistakes CASE guilty|innocent */
#include "cases.h"

#include <stdarg.h>
#include <stdio.h>

void expect_report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

int main(int argc, char **argv)
{
    static const struct test_case *const groups[] = {buffer_cases, queue_cases, life_cases,
                                                     process_cases};
    static struct pair pair;
    CHECK_EQ(argc, 3);
    for (size_t i = 0; i < TEST_COUNT(groups); i++) {
        for (const struct test_case *each = groups[i]; each->name; each++) {
            if (strcmp(each->name, argv[1]) != 0)
                continue;
            pair_open(&pair);
            each->run(&pair, strcmp(argv[2], "guilty") == 0);
            pair_close(&pair);
            return 0;
        }
    }
    FAIL("there is no case %s", argv[1]);
}

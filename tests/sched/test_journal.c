/* The agent's journal keeps what was put, whatever becomes of the file's end. */
#include "sched/agent/journal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define PATH "journal"

static struct journal *reopen(struct journal *journal)
{
    if (journal)
        journal_close(journal);
    char why[256];
    journal = journal_open(PATH, why, sizeof why);
    assert_non_null(journal);
    return journal;
}

static void put(struct journal *journal, const char *key, const char *text)
{
    struct field_writer value = {0};
    put_text(&value, text);
    assert_int_equal(journal_put(journal, key, &value), 0);
    free(value.bytes);
}

static const char *get(const struct journal *journal, const char *key)
{
    struct field_reader value = journal_get(journal, key);
    return take_text(&value, SIZE_MAX);
}

static off_t file_size(void)
{
    struct stat status;
    assert_int_equal(stat(PATH, &status), 0);
    return status.st_size;
}

static void erase_visited(void *journal, const char *key, struct field_reader *value)
{
    assert_string_equal(take_text(value, SIZE_MAX), "old");
    assert_int_equal(journal_erase(journal, key), 0);
}

static void values_outlast_the_process(void **state)
{
    (void)state;
    struct journal *journal = reopen(NULL);
    put(journal, "a", "first");
    put(journal, "b/1", "old");
    put(journal, "b/2", "old");
    put(journal, "c", "last");
    put(journal, "a", "second");
    journal = reopen(journal);
    journal_each(journal, "b/", erase_visited, journal);
    journal = reopen(journal);
    assert_string_equal(get(journal, "a"), "second");
    assert_string_equal(get(journal, "c"), "last");
    assert_true(journal_get(journal, "b/1").is_bad && journal_get(journal, "b/2").is_bad);
    journal_close(journal);
}

static void an_entry_that_is_cut_off_is_dropped(void **state)
{
    (void)state;
    for (off_t kept = 1; kept < 30; kept += 7) {
        struct journal *journal = reopen(NULL);
        put(journal, "key", "whole");
        journal = reopen(journal);
        const off_t end = file_size();
        put(journal, "key", "this one is torn");
        assert_int_equal(truncate(PATH, end + kept), 0);
        journal = reopen(journal);
        assert_string_equal(get(journal, "key"), "whole");
        assert_int_equal(unlink(PATH ".damaged"), 0);
        journal_close(journal);
    }
}

static void the_file_does_not_grow_for_good(void **state)
{
    (void)state;
    static char text[100000];
    struct journal *journal = reopen(NULL);
    put(journal, "early", "kept");
    for (int i = 0; i < 104; i++) {
        memset(text, 'a' + i % 26, sizeof text - 1);
        put(journal, "key", text);
    }
    assert_in_range(file_size(), sizeof text, 5 << 20);
    journal = reopen(journal);
    assert_int_equal(get(journal, "key")[0], 'z');
    assert_string_equal(get(journal, "early"), "kept");
    journal_close(journal);
}

static void another_version_is_left_alone(void **state)
{
    (void)state;
    static const char text[] = "anyverbs journal 2\nwho knows";
    FILE *file = fopen(PATH, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    char why[256];
    assert_null(journal_open(PATH, why, sizeof why));
    assert_non_null(strstr(why, "no journal of this release"));
    assert_int_equal(file_size(), strlen(text));
}

static int remove_file(void **state)
{
    (void)state;
    return unlink(PATH);
}

int main(void)
{
    char folder[] = "/tmp/anyverbs-journal.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(values_outlast_the_process, remove_file),
        cmocka_unit_test_teardown(an_entry_that_is_cut_off_is_dropped, remove_file),
        cmocka_unit_test_teardown(the_file_does_not_grow_for_good, remove_file),
        cmocka_unit_test_teardown(another_version_is_left_alone, remove_file),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}

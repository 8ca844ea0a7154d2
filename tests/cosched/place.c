/* From /proc/self/cgroup and /proc/self/mountinfo to a folder. */
#include "cosched/place.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#define V1(root, point, options, controllers) \
    "37 36 0:33 " root " " point " " options ",relatime - cgroup cgroup rw," controllers "\n"
#define V2(root, point) "46 36 0:42 " root " " point " rw shared:9 master:2 - cgroup2 none rw\n"

static FILE *file_of(const char *text)
{
    FILE *file = fmemopen(NULL, strlen(text) + 1, "w+");
    assert_non_null(file);
    fputs(text, file);
    rewind(file);
    return file;
}

static struct place place;

/* The folder, or the reason why there is none. */
static const char *find(const char *cgroups_text, const char *mounts_text)
{
    static char folder[PATH_MAX];
    static struct av_reason why;
    FILE *cgroups = file_of(cgroups_text);
    FILE *mounts = file_of(mounts_text);
    const bool is_found = place_read(cgroups, &place, &why) == 0 &&
                          place_find_folder(mounts, &place, folder, &why) == 0;
    fclose(cgroups);
    fclose(mounts);
    return is_found ? folder : why.text;
}

static void v1_wins_where_it_has_the_controller(void **state)
{
    (void)state;
    const char *mounts = V2("/", "/u") V1("/", "/set", "rw", "cpuset")
        V1("/", "/both", "rw", "cpuacct,cpu") V1("/", "/acct", "rw", "cpuacct");
    assert_string_equal(find("3:cpuset:/s\n2:cpu,cpuacct:/a/b\n0::/c\n", mounts), "/both/a/b");
    assert_false(place.is_v2);
    assert_string_equal(find("0::/c\n2:cpu,cpuacct:/\n", mounts), "/both");
    assert_string_equal(find("3:cpuset:/s\n2:name=cpu:/a\n0::/c\n", mounts), "/u/c");
    assert_true(place.is_v2);
}

static void the_root_of_a_mount_is_taken_off(void **state)
{
    (void)state;
    const char *mounts = V1("/docker/ab", "/cpu", "rw", "cpu");
    assert_string_equal(find("1:cpu:/docker/ab\n", mounts), "/cpu");
    assert_string_equal(find("1:cpu:/docker/ab/job\n", mounts), "/cpu/job");
    assert_non_null(strstr(find("1:cpu:/docker/abc\n", mounts), "no mount shows"));
    assert_non_null(strstr(find("1:cpu:/\n", mounts), "no mount shows"));
}

static void nothing_outside_a_namespace_is_guessed(void **state)
{
    (void)state;
    assert_non_null(strstr(find("0::/\n", V2("/../..", "/u")), "no mount shows"));
    assert_non_null(strstr(find("0::/../other\n", V2("/", "/u")), "no mount shows"));
    assert_non_null(strstr(find("0::/../..\n", V2("/..", "/u")), "no mount shows"));
    assert_string_equal(find("0::/../other\n", V2("/..", "/u")), "/u/other");
    assert_string_equal(find("0::/..job\n", V2("/", "/in") V2("/..", "/out")), "/in/..job");
}

static void the_last_writable_mount_wins(void **state)
{
    (void)state;
    const char *mounts =
        V1("/", "/cpu", "rw", "cpu") V1("/a", "/cpu", "rw", "cpu") V1("/", "/ro", "ro", "cpu");
    assert_string_equal(find("1:cpu:/a/b\n", mounts), "/cpu/b");
    assert_string_equal(find("1:cpu:/a\n", V1("/", "/ro", "ro", "cpu")), "/ro/a");
}

static void names_may_hold_spaces_colons_and_backslashes(void **state)
{
    (void)state;
    assert_string_equal(find("0::/a b\\x2d/c:d\n", V2("/a\\040b\\134x2d", "/my\\040groups")),
                        "/my groups/c:d");
}

static void a_helpers_cgroup_stands_for_its_parent(void **state)
{
    (void)state;
    assert_string_equal(find("0::/job/" PLACE_PREFIX "7-0\n", V2("/", "/u")), "/u/job");
    assert_true(place.is_inherited);
    assert_string_equal(find("0::/" PLACE_PREFIX "7-0\n", V2("/", "/u")), "/u");
    assert_string_equal(find("0::/job\n", V2("/", "/u")), "/u/job");
    assert_false(place.is_inherited);
}

static void what_is_unusable_is_explained(void **state)
{
    (void)state;
    assert_non_null(strstr(find("1:memory:/\n\n0\n0::\n", V2("/", "/u")), "no cgroup has the cpu"));
    assert_non_null(strstr(find("1:cpuset,cpu:/\n", V1("/", "/c", "rw", "cpuset,cpu")), "cpuset"));
    assert_non_null(
        strstr(find("0::/\n", "\n1 2\n1 2 3 / /u rw\n1 2 3 / /u rw - cgroup2\n"), "mount cgroup2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v1_wins_where_it_has_the_controller),
        cmocka_unit_test(the_root_of_a_mount_is_taken_off),
        cmocka_unit_test(nothing_outside_a_namespace_is_guessed),
        cmocka_unit_test(the_last_writable_mount_wins),
        cmocka_unit_test(names_may_hold_spaces_colons_and_backslashes),
        cmocka_unit_test(a_helpers_cgroup_stands_for_its_parent),
        cmocka_unit_test(what_is_unusable_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Each way of checking a range. The linker wraps three calls, so that we can pose as a system with
 * an older kernel or with no /proc. */
#include "core/mapping.h"
#include "fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static enum {
    BY_QUERY,
    BY_TEXT,
    BY_PROBING
} method;
static size_t longest_read = SIZE_MAX;
static unsigned reads;
static bool kernel_lacks_query;
static size_t page;

int __real_open(const char *path, int flags, ...);
int __real_ioctl(int fd, unsigned long request, ...);
ssize_t __real_read(int fd, void *bytes, size_t size);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    errno = ENOENT;
    return method == BY_PROBING ? -1 : __real_open(path, flags, mode);
}

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
    errno = ENOTTY;
    const int result = method == BY_QUERY ? __real_ioctl(fd, request, argument) : -1;
    kernel_lacks_query = result < 0 && errno == ENOTTY;
    return result;
}

ssize_t __wrap_read(int fd, void *bytes, size_t size)
{
    reads++;
    return __real_read(fd, bytes, size < longest_read ? size : longest_read);
}

/* A page for each letter: w is writable, r read-only, n has no rights, and a space is a hole. */
static char *map_pages(const char *layout)
{
    const size_t count = strlen(layout);
    char *pages = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    for (size_t i = 0; i < count; i++) {
        const int rights = layout[i] == 'w' ? PROT_READ | PROT_WRITE : PROT_READ;
        if (layout[i] == ' ')
            assert_int_equal(munmap(pages + i * page, page), 0);
        else if (layout[i] != 'n')
            assert_int_equal(mprotect(pages + i * page, page, rights), 0);
    }
    return pages;
}

static int check(const void *start, size_t length, bool writable)
{
    return av_mapping_check((uintptr_t)start, length, writable);
}

static void ordinary_memory_passes(void **state)
{
    static char data[100];
    char *heap = malloc(100);
    assert_int_equal(check(data, sizeof data, true), 0);
    assert_int_equal(check(state, sizeof *state, true), 0);
    assert_int_equal(av_mapping_check((uintptr_t)heap, 100, true), 0);
    assert_int_equal(check(__func__, sizeof __func__, false), 0);
    assert_int_equal(check(NULL, 0, true), 0);
    free(heap);
}

static void one_byte_past_either_end_fails(void **state)
{
    (void)state;
    const char *pages = map_pages("w ww w");
    assert_int_equal(check(pages + 2 * page, 2 * page, true), 0);
    assert_int_equal(check(pages + 2 * page - 1, 2, false), -EFAULT);
    assert_int_equal(check(pages + 2 * page + 1, 2 * page, false), -EFAULT);
    assert_int_equal(check(pages, 6 * page, false), -EFAULT);
}

static void impossible_ranges_fail(void **state)
{
    assert_int_equal(check(NULL, 1, false), -EFAULT);
    assert_int_equal(check(state, SIZE_MAX, false), -EFAULT);
    assert_int_equal(av_mapping_check(UINTPTR_MAX - 8, 8, false), -EFAULT);
}

static void rights_count_at_both_ends(void **state)
{
    (void)state;
    const char *pages = map_pages("rwrn");
    assert_int_equal(check(pages, 3 * page, false), 0);
    assert_int_equal(check(pages + page, page, true), 0);
    assert_int_equal(check(pages + page - 1, 2, true), -EFAULT);
    assert_int_equal(check(pages + page, page + 1, true), -EFAULT);
    assert_int_equal(check(pages, 3 * page + 1, false), -EFAULT);
}

static void rights_count_in_the_middle(void **state)
{
    (void)state;
    const char *pages = map_pages("wrwnw");
    assert_int_equal(check(pages, 3 * page, true), -EFAULT);
    assert_int_equal(check(pages + 2 * page, 3 * page, false), -EFAULT);
}

static void large_range_stays_untouched(void **state)
{
    (void)state;
    const size_t length = (size_t)1 << 30;
    char *pages = mmap(NULL, length, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    assert_int_equal(check(pages, length, true), 0);
    unsigned char residence;
    assert_int_equal(mincore(method == BY_PROBING ? pages + length / 2 : pages, 1, &residence), 0);
    assert_int_equal(residence & 1, 0);

    assert_int_equal(munmap(pages + length - 2 * page, page), 0);
    assert_int_equal(check(pages, length, true), -EFAULT);
    munmap(pages, length);
}

static void no_descriptor_is_kept(void **state)
{
    const int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    assert_int_equal(check(state, 1, true), 0);
    assert_int_equal(check(NULL, 1, true), -EFAULT);
    assert_fails(fcntl(lowest_free, F_GETFD), -1, EBADF);
}

static void query_spares_reading_the_text(void **state)
{
    reads = 0;
    assert_int_equal(check(state, 1, true), 0);
    if (kernel_lacks_query)
        skip();
    assert_int_equal(reads, 0);
}

static void text_may_be_cut_anywhere(void **state)
{
    (void)state;
    const char *pages = map_pages("wrwrwrwr w");
    for (longest_read = 1; longest_read < 20; longest_read += 3) {
        reads = 0;
        assert_int_equal(check(pages, 8 * page, false), 0);
        assert_int_equal(check(pages, 3 * page, true), -EFAULT);
        assert_int_equal(check(pages, 10 * page, false), -EFAULT);
        assert_true(reads > 0);
    }
    longest_read = SIZE_MAX;
}

static bool main_thread_has_maps(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    const bool has_maps = maps && fgetc(maps) != EOF;
    if (maps)
        fclose(maps);
    return has_maps;
}

static void *check_as_last_thread(void *pages)
{
    while (main_thread_has_maps())
        usleep(1000);
    /* Probing would miss the read-only page in the middle. */
    _exit(check(pages, 3 * page, false) == 0 && check(pages, 3 * page, true) == -EFAULT ? 0 : 1);
}

static void main_thread_may_have_exited(void **state)
{
    (void)state;
    char *pages = map_pages("wrw");
    const pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, check_as_last_thread, pages) != 0)
            _exit(1);
        syscall(SYS_exit, 0); /* pthread_exit would unwind through cmocka */
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void only_a_hole_has_no_page(void **state)
{
    (void)state;
    const char *pages = map_pages("w n");
    assert_true(av_mapping_has_page(pages + page - 1));
    assert_false(av_mapping_has_page(pages + page));
    assert_false(av_mapping_has_page(pages + 2 * page - 1));
    assert_true(av_mapping_has_page(pages + 2 * page));
    assert_false(av_mapping_has_page(NULL));
}

int main(void)
{
    const struct CMUnitTest any_method[] = {
        cmocka_unit_test(ordinary_memory_passes),
        cmocka_unit_test(one_byte_past_either_end_fails),
        cmocka_unit_test(impossible_ranges_fail),
        cmocka_unit_test(rights_count_at_both_ends),
        cmocka_unit_test(large_range_stays_untouched),
        cmocka_unit_test(no_descriptor_is_kept),
    };
    const struct CMUnitTest by_query[] = {
        cmocka_unit_test(query_spares_reading_the_text),
        cmocka_unit_test(rights_count_in_the_middle),
        cmocka_unit_test(main_thread_may_have_exited),
        cmocka_unit_test(only_a_hole_has_no_page),
    };
    const struct CMUnitTest by_text[] = {
        cmocka_unit_test(text_may_be_cut_anywhere),
        cmocka_unit_test(rights_count_in_the_middle),
        cmocka_unit_test(main_thread_may_have_exited),
    };
    page = (size_t)sysconf(_SC_PAGESIZE);

    int failures = 0;
    for (method = BY_QUERY; method <= BY_PROBING; method++)
        failures += cmocka_run_group_tests(any_method, NULL, NULL);
    method = BY_QUERY;
    failures += cmocka_run_group_tests(by_query, NULL, NULL);
    method = BY_TEXT;
    failures += cmocka_run_group_tests(by_text, NULL, NULL);
    return failures;
}

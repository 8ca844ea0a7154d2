#include "support/process.h"

#include "support/check.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t test_fork(void)
{
    pid_t parent = getpid();
    (void)fflush(NULL);
    pid_t child = CHECK_SYS(fork());
    if (child == 0) {
        CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
        if (getppid() != parent)
            _exit(EXIT_FAILURE);
    }
    return child;
}

void test_expect_success(pid_t child)
{
    int status;
    CHECK_SYS(waitpid(child, &status, 0));
    if (status != 0)
        FAIL("a child ended with wait status %#x", (unsigned)status);
}

/* Counts the numbered entries of a directory, and keeps the first `room` numbers. */
static size_t list_numbers(const char *path, pid_t *numbers, size_t room)
{
    DIR *directory = opendir(path);
    CHECK(directory);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] == '.')
            continue;
        if (count < room)
            numbers[count] = (pid_t)strtol(entry->d_name, NULL, 10);
        count++;
    }
    closedir(directory);
    return count;
}

static void list_threads_of(pid_t process, struct test_threads *threads)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task", process);
    threads->count = list_numbers(path, threads->ids, TEST_MAX_THREADS);
    CHECK_LE(threads->count, TEST_MAX_THREADS);
}

struct status_value {
    char text[32];
};

/* Empty if the thread has ended. */
static struct status_value read_status(pid_t process, pid_t thread, const char *label)
{
    struct status_value value = {""};
    char text[8192];
    (void)snprintf(text, sizeof text, "/proc/%d/task/%d/status", process, thread);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return value;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *found = strstr(text, label);
    if (found)
        (void)snprintf(value.text, sizeof value.text, "%s", found + strlen(label));
    return value;
}

static char thread_state(pid_t process, pid_t thread)
{
    return read_status(process, thread, "\nState:\t").text[0];
}

static bool is_stopped(pid_t process)
{
    struct test_threads threads;
    list_threads_of(process, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (thread_state(process, threads.ids[i]) != 'T')
            return false;
    return true;
}

void test_stop_process(pid_t process)
{
    CHECK_SYS(kill(process, SIGSTOP));
    WAIT_WHILE(!is_stopped(process))
    {
    }
}

static void *report_id(void *id)
{
    *(pid_t *)id = gettid();
    return NULL;
}

/* ThreadSanitizer starts a thread of its own along with the program's first. */
static void start_sanitizer_threads(void)
{
    pthread_t thread;
    pid_t id;
    CHECK_EQ(pthread_create(&thread, NULL, report_id, &id), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    WAIT_WHILE(thread_state(getpid(), id))
    {
    }
}

void test_list_threads(struct test_threads *threads)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_sanitizer_threads);
    list_threads_of(getpid(), threads);
}

size_t test_count_threads(void)
{
    struct test_threads threads;
    test_list_threads(&threads);
    return threads.count;
}

size_t test_count_descriptors(void)
{
    return list_numbers("/proc/self/fd", NULL, 0) - 1; /* less the directory's own */
}

uint64_t test_context_switches(pid_t thread)
{
    pid_t self = getpid();
    return strtoull(read_status(self, thread, "\nvoluntary_ctxt_switches:").text, NULL, 10) +
           strtoull(read_status(self, thread, "\nnonvoluntary_ctxt_switches:").text, NULL, 10);
}

bool test_thread_sleeps(pid_t thread)
{
    return thread_state(getpid(), thread) == 'S';
}

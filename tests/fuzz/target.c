#include "target.h"

#include "core/log.h"
#include "unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    EXIT_SKIPPED = 77,
    WATCHED_DESCRIPTORS = 128,
};

void (*target_milestone_hook)(const char *name);
static _Atomic uint64_t random_draws;
static bool shows_log;
static int own_stderr = STDERR_FILENO;

void target_reached(const char *milestone)
{
    if (target_milestone_hook)
        target_milestone_hook(milestone);
}

void target_skip(const char *why)
{
    printf("skipped: %s\n", why);
    exit(EXIT_SKIPPED);
}

void target_fail(const char *file, int line, const char *claim)
{
    dprintf(own_stderr, "%s:%d: expected %s\n", file, line, claim);
    abort();
}

void expect_one_line(const char *text, size_t length)
{
    EXPECT(length > 0);
    for (size_t i = 0; i < length; i++) {
        if ((uint8_t)text[i] < ' ' || text[i] == 0x7f) {
            dprintf(own_stderr, "%.*s\n", (int)length, text);
            target_fail(__FILE__, __LINE__, "one line of printable text");
        }
    }
}

/* The linker sends the library's calls to these two. */
uint64_t __wrap_av_random(void);
int __wrap_av_write_quietly(int fd, const void *bytes, size_t length);
int __real_av_write_quietly(int fd, const void *bytes, size_t length);

uint64_t __wrap_av_random(void)
{
    uint64_t seed = ++random_draws;
    return draw(&seed);
}

int __wrap_av_write_quietly(int fd, const void *bytes, size_t length)
{
    if (fd == STDERR_FILENO) {
        EXPECT(length > 0 && ((const char *)bytes)[length - 1] == '\n');
        expect_one_line(bytes, length - 1);
    }
    return fd == STDERR_FILENO && !shows_log ? 0 : __real_av_write_quietly(fd, bytes, length);
}

static bool write_line(const char *path, const char *line)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    const bool is_written = fd >= 0 && write(fd, line, strlen(line)) > 0;
    if (fd >= 0)
        close(fd);
    return is_written;
}

static bool become_namespace_root(void)
{
    char user[32];
    char group[32];
    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_line("/proc/self/setgroups", "deny") &&
           write_line("/proc/self/uid_map", user) && write_line("/proc/self/gid_map", group);
}

/* An input can name any address, and spoil the counters, which are System V memory. */
static bool isolate(void)
{
    const int kinds = CLONE_NEWNET | CLONE_NEWIPC;
    if (unshare(kinds) != 0 && (!become_namespace_root() || unshare(kinds) != 0))
        return false;
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_up =
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    close(fd);
    return is_up;
}

static void forget_options(void)
{
    for (char **entry = environ; *entry;) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const char *before = *entry;
        if (strncmp(name, "ANYVERBS_", strlen("ANYVERBS_")) == 0)
            unsetenv(name);
        entry += *entry == before;
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    if (target.needs_namespaces && !isolate())
        target_skip("this user can't make network and IPC namespaces");
    own_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    shows_log = getenv("FUZZ_SHOW_LOG") != NULL;
    forget_options();
    av_log_configure();
    if (target.prepare)
        target.prepare();
    return 0;
}

static unsigned count_descriptors(void)
{
    struct pollfd all[WATCHED_DESCRIPTORS];
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    EXPECT(TEMP_FAILURE_RETRY(poll(all, WATCHED_DESCRIPTORS, 0)) >= 0);
    unsigned count = 0;
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        count += !(all[fd].revents & POLLNVAL);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    const unsigned descriptors = count_descriptors();
    input_start(bytes, length);
    if (!target.has_threads)
        random_draws = 0;
    /* Explanations quote what the peer sent, and so are parsers too. */
    av_log_threshold = input_either() || shows_log ? AV_LOG_DEBUG : AV_LOG_CAUSE;
    target.run();
    EXPECT(target.has_threads || count_descriptors() == descriptors);
    return 0;
}

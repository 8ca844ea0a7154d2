#include "support/host.h"

#include "support/process.h"

#include <dirent.h>
#include <errno.h>
#include <netinet/in.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/seccomp.h>

void test_need_crossing(struct test_side *side)
{
    /* The sides are forks of one process, so it has the same address in both. */
    static char byte;
    const struct iovec part = {&byte, 1};
    bool works = process_vm_readv(test_other_process(side), &part, 1, &part, 1, 0) == 1;
    if (!works)
        test_skip("this system forbids copies between processes");
    test_barrier(side);
}

void test_forbid_crossing(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    const struct sock_fprog filter = {TEST_COUNT(steps), steps};
    CHECK_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
        test_skip("this system has no seccomp filters");
    CHECK(process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == EPERM);
}

void test_need_own_network(const struct test_side *side)
{
    if (strcmp(side->address, "127.0.0.1") == 0)
        test_skip("network namespaces are not allowed here");
}

void test_configure(const struct test_side *side, const char *format, ...)
{
    enum {
        NOT_FOUND = 127
    };
    test_need_own_network(side);
    char command[512] = "PATH=$PATH:/usr/sbin:/sbin; ";
    const size_t used = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command + used, sizeof command - used, format, arguments);
    va_end(arguments);
    pid_t shell;
    int status;
    char *words[] = {"sh", "-c", command, NULL};
    CHECK_EQ(posix_spawn(&shell, "/bin/sh", NULL, NULL, words, environ), 0);
    CHECK_SYS(waitpid(shell, &status, 0));
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND)
        test_skip("it needs iproute2, and nftables with its kernel modules");
    if (status != 0)
        FAIL("this failed: %s", command + used);
}

static size_t survey_segments(size_t *smallest)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    size_t count = 0;
    *smallest = SIZE_MAX;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (!strstr(line, "/memfd:anyverbs "))
            continue;
        char *dash;
        size_t start = strtoul(line, &dash, 16);
        size_t size = strtoul(dash + 1, NULL, 16) - start;
        *smallest = size < *smallest ? size : *smallest;
        count++;
    }
    (void)fclose(maps);
    return count;
}

size_t test_count_shared_segments(void)
{
    size_t smallest;
    return survey_segments(&smallest);
}

size_t test_smallest_shared_segment(void)
{
    size_t smallest;
    survey_segments(&smallest);
    return smallest;
}

/* By system calls: ThreadSanitizer would object to a look at another thread's descriptor. */
static bool is_tcp_connection(int fd)
{
    int protocol = 0;
    struct sockaddr_storage peer;
    (void)syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol,
                  &(socklen_t){sizeof protocol});
    return protocol == IPPROTO_TCP &&
           syscall(SYS_getpeername, fd, &peer, &(socklen_t){sizeof peer}) == 0;
}

static size_t count_tcp_connections(void)
{
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.' && is_tcp_connection((int)strtol(entry->d_name, NULL, 10));
    closedir(directory);
    return count;
}

void test_expect_ways(size_t shared_segments, size_t tcp_connections)
{
    WAIT_WHILE(test_count_shared_segments() != shared_segments)
    {
    }
    WAIT_WHILE(count_tcp_connections() != tcp_connections)
    {
    }
}

int test_capture_stderr(void)
{
    int capture = CHECK_SYS(memfd_create("stderr", MFD_CLOEXEC));
    CHECK_SYS(dup2(capture, STDERR_FILENO));
    return capture;
}

bool test_has_printed(int capture, const char *words)
{
    char text[16384];
    text[CHECK_SYS(pread(capture, text, sizeof text - 1, 0))] = '\0';
    return strstr(text, words) != NULL;
}

#include "seal/keys.h"

#include "support/host.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void use_key(const char *secret)
{
    CHECK_SYS(unsetenv("ANYVERBS_KEY_FILE"));
    if (!secret)
        return;
    const int fd = CHECK_SYS(memfd_create("key", MFD_CLOEXEC));
    CHECK_SYS(fchmod(fd, S_IRUSR));
    CHECK_EQ(write(fd, secret, strlen(secret)), strlen(secret));
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    CHECK_SYS(setenv("ANYVERBS_KEY_FILE", path, 1));
}

void expect_one_warning(struct test_side *side, int capture, const char *before, const char *after)
{
    char own[INET6_ADDRSTRLEN];
    char other[INET6_ADDRSTRLEN];
    (void)strncpy(own, side->address, sizeof own - 1);
    own[sizeof own - 1] = '\0';
    test_exchange(side, own, other, sizeof own);
    char words[256];
    (void)snprintf(words, sizeof words, "%s%s%s", before, other, after);
    WAIT_WHILE(!test_has_printed(capture, words))
    test_sleep_ms(1);
    char printed[8192] = "";
    CHECK_SYS(pread(capture, printed, sizeof printed - 1, 0));
    CHECK(!strstr(strstr(printed, words) + 1, words));
    CHECK(!strstr(printed, "horse"));
}

/* What the cmocka tests of this folder share. */
#ifndef TESTS_CLI_UNIT_H
#define TESTS_CLI_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/hosts_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline void assert_mentions(const struct av_reason *why, const char *words)
{
    if (!strstr(why->text, words))
        fail_msg("no \"%s\" in \"%s\"", words, why->text);
}

/* Loads a hosts file that holds these bytes. */
static inline int load_hosts(const char *bytes, size_t size, struct av_hosts_table **table,
                             struct av_reason *why)
{
    const int fd = memfd_create("hosts", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const int status = av_hosts_table_load(path, table, why);
    close(fd);
    return status;
}

#endif

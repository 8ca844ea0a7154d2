/* Child processes, and what /proc says about this one. */
#ifndef TEST_SUPPORT_PROCESS_H
#define TEST_SUPPORT_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#if defined(__has_feature)
#define TEST_HAS_FEATURE(name) __has_feature(name)
#else
#define TEST_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || TEST_HAS_FEATURE(thread_sanitizer)
#define TEST_UNDER_TSAN 1
#else
#define TEST_UNDER_TSAN 0
#endif

#if defined(__SANITIZE_ADDRESS__) || TEST_HAS_FEATURE(address_sanitizer)
#define TEST_UNDER_ASAN 1
#else
#define TEST_UNDER_ASAN 0
#endif

/* A fork whose child dies with the calling thread and repeats no buffered output. */
pid_t test_fork(void);
/* Waits for a child, any if -1, and fails unless it exits with 0. */
void test_expect_success(pid_t child);
/* Sends SIGSTOP, and waits until every thread of the process has stopped. */
void test_stop_process(pid_t process);

enum {
    TEST_MAX_THREADS = 1024
};

struct test_threads {
    size_t count;
    pid_t ids[TEST_MAX_THREADS];
};

/* The threads of this process. A sanitizer's own are started first, so they are in every list. */
void test_list_threads(struct test_threads *threads);
size_t test_count_threads(void);
size_t test_count_descriptors(void);
/* How often a thread of this process has left the CPU. */
uint64_t test_context_switches(pid_t thread);
/* Whether a thread of this process sleeps now. */
bool test_thread_sleeps(pid_t thread);

#endif

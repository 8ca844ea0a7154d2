/* The relay between two hosts: a seeded bad link that counts and records what it carries.
 *
 * It runs in a process of its own. Any process forked after it started may use these calls. A
 * direction is named by the host that sends, 0 or 1. Only IPv4 is spoilt, counted or recorded. */
#ifndef TEST_SUPPORT_LINK_H
#define TEST_SUPPORT_LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TEST_MAX_FRAME_BYTES = 1514,
    TEST_MAX_RECORDED_FRAMES = 16384
};

struct test_link;

/* All zero is a perfect link. */
struct test_faults {
    uint64_t seed;
    unsigned drop_percent;
    unsigned duplicate_percent;
    unsigned reorder_percent;
    unsigned corrupt_percent;  /* one bit, anywhere after the Ethernet header */
    unsigned drop_next;        /* so many frames are dropped, whatever the dice say */
    unsigned bytes_per_second; /* 0: no limit */
    unsigned queue_frames;     /* how many may wait for the rate limit */
};

struct test_link_counts {
    uint64_t frames; /* all that the host sent */
    uint64_t bytes;
    uint64_t dropped;
    uint64_t duplicated;
    uint64_t reordered;
    uint64_t corrupted;
    uint64_t overflowed; /* found the queue full */
};

struct test_frame {
    uint16_t length;
    bool lost; /* dropped, corrupted or overflowed */
    uint8_t bytes[TEST_MAX_FRAME_BYTES];
};

void test_link_set_faults(struct test_link *link, int from, const struct test_faults *faults);
/* Some of every fault but the rate limit, in both directions. TEST_SEED changes the dice. */
void test_link_make_bad(struct test_link *link);
struct test_link_counts test_link_counts(struct test_link *link, int from);

/* Forgets the counts and any earlier recording, and records one direction's frames as sent. */
void test_link_record(struct test_link *link, int from);
/* Ends the recording and returns the number of frames. */
size_t test_link_recording(struct test_link *link, const struct test_frame **frames);

/* For network.c: relays between two interfaces of the caller's network namespace. */
struct test_link *test_link_start(const char *port0, const char *port1);
void test_link_stop(struct test_link *link);

#endif

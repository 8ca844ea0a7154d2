#include "support/link.h"

#include "support/check.h"
#include "support/port.h"
#include "support/process.h"

#include <errno.h>
#include <net/ethernet.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    DIRECTIONS = 2,
    NOT_RECORDING = -1,
    MAX_QUEUE_FRAMES = 8192,
    MAX_OVERTAKERS = 8,
    MAX_HOLD_NS = 500000,
    NS_PER_SECOND = 1000000000,
};

struct waiting_frame {
    int64_t due_ns;
    struct test_frame frame;
};

struct direction {
    struct test_faults faults;
    struct test_link_counts counts;
    uint64_t dice;
    struct test_port *in;
    struct test_port *out;

    /* The frame that is being overtaken. */
    struct waiting_frame held;
    unsigned overtakers_left;

    /* The rate limit's queue. */
    int64_t busy_until_ns;
    unsigned head;
    unsigned tail;
    struct waiting_frame queue[MAX_QUEUE_FRAMES];
};

/* In shared memory. */
struct test_link {
    pthread_mutex_t lock;
    pid_t relay;
    struct test_port ports[DIRECTIONS];
    struct direction directions[DIRECTIONS];
    int recorded_direction;
    size_t recorded;
    struct test_frame recording[TEST_MAX_RECORDED_FRAMES];
};

static void lock(struct test_link *link)
{
    if (pthread_mutex_lock(&link->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&link->lock);
}

static void unlock(struct test_link *link)
{
    pthread_mutex_unlock(&link->lock);
}

static bool happens(struct direction *way, unsigned percent)
{
    return test_random(&way->dice) % 100 < percent;
}

/* Goes by the kernel's arrival times, so what overflows doesn't depend on when the relay runs. */
static bool forward(struct direction *way, const struct test_frame *frame, int64_t arrival_ns)
{
    int64_t rate = way->faults.bytes_per_second;
    if (rate == 0) {
        test_port_send(way->out, frame);
        return true;
    }
    int64_t start_ns = way->busy_until_ns > arrival_ns ? way->busy_until_ns : arrival_ns;
    int64_t longest_wait_ns =
        (int64_t)way->faults.queue_frames * TEST_MAX_FRAME_BYTES * NS_PER_SECOND / rate;
    if (start_ns - arrival_ns > longest_wait_ns || way->tail - way->head == MAX_QUEUE_FRAMES) {
        way->counts.overflowed++;
        return false;
    }
    way->busy_until_ns = start_ns + (int64_t)frame->length * NS_PER_SECOND / rate;
    way->queue[way->tail++ % MAX_QUEUE_FRAMES] = (struct waiting_frame){way->busy_until_ns, *frame};
    return true;
}

static void release_held(struct direction *way, int64_t now_ns)
{
    way->overtakers_left = 0;
    forward(way, &way->held.frame, now_ns);
}

static void flip_a_bit(struct direction *way, struct test_frame *frame)
{
    uint64_t bit = test_random(&way->dice) % ((uint64_t)(frame->length - ETH_HLEN) * 8);
    frame->bytes[ETH_HLEN + bit / 8] ^= 1U << (bit % 8);
}

/* Returns whether the frame gets through unharmed. */
static bool carry(struct direction *way, struct test_frame frame, int64_t arrival_ns)
{
    struct test_faults *faults = &way->faults;
    if (faults->drop_next > 0 || happens(way, faults->drop_percent)) {
        faults->drop_next -= faults->drop_next > 0;
        way->counts.dropped++;
        return false;
    }
    if (happens(way, faults->corrupt_percent)) {
        way->counts.corrupted++;
        flip_a_bit(way, &frame);
        forward(way, &frame, arrival_ns);
        return false;
    }
    if (happens(way, faults->duplicate_percent)) {
        way->counts.duplicated++;
        forward(way, &frame, arrival_ns);
    }
    if (happens(way, faults->reorder_percent) && way->overtakers_left == 0) {
        way->counts.reordered++;
        way->held = (struct waiting_frame){arrival_ns + MAX_HOLD_NS, frame};
        way->overtakers_left = 1 + test_random(&way->dice) % MAX_OVERTAKERS;
        return true;
    }
    bool passed = forward(way, &frame, arrival_ns);
    if (way->overtakers_left > 0 && --way->overtakers_left == 0)
        release_held(way, arrival_ns);
    return passed;
}

static bool is_ipv4(const struct test_frame *frame)
{
    const uint8_t *type = &frame->bytes[offsetof(struct ether_header, ether_type)];
    return frame->length > ETH_HLEN && (type[0] << 8 | type[1]) == ETHERTYPE_IP;
}

static void take_arrivals(struct test_link *link, int from)
{
    enum {
        BATCH = 64
    };
    struct direction *way = &link->directions[from];
    struct test_frame frame;
    int64_t arrival_ns;
    for (int i = 0; i < BATCH && test_port_receive(way->in, &frame, &arrival_ns); i++) {
        if (!is_ipv4(&frame)) {
            test_port_send(way->out, &frame);
            continue;
        }
        way->counts.frames++;
        way->counts.bytes += frame.length;
        frame.lost = !carry(way, frame, arrival_ns);
        if (link->recorded_direction == from && link->recorded < TEST_MAX_RECORDED_FRAMES)
            link->recording[link->recorded++] = frame;
    }
}

/* Returns whether frames are still waiting. */
static bool send_due_frames(struct direction *way)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t now_ns = (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
    if (way->overtakers_left > 0 && way->held.due_ns <= now_ns)
        release_held(way, now_ns);
    while (way->head != way->tail && way->queue[way->head % MAX_QUEUE_FRAMES].due_ns <= now_ns)
        test_port_send(way->out, &way->queue[way->head++ % MAX_QUEUE_FRAMES].frame);
    return way->overtakers_left > 0 || way->head != way->tail;
}

static _Noreturn void relay(struct test_link *link)
{
    const struct timespec tick = {.tv_nsec = 50000};
    struct pollfd ports[] = {{link->ports[0].fd, POLLIN, 0}, {link->ports[1].fd, POLLIN, 0}};
    for (;;) {
        bool waiting = false;
        lock(link);
        for (int from = 0; from < DIRECTIONS; from++) {
            take_arrivals(link, from);
            waiting |= send_due_frames(&link->directions[from]);
        }
        unlock(link);
        ppoll(ports, DIRECTIONS, waiting ? &tick : NULL, NULL);
    }
}

struct test_link *test_link_start(const char *port0, const char *port1)
{
    struct test_link *link = mmap(NULL, sizeof *link, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(link != MAP_FAILED);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&link->lock, &shared);
    link->recorded_direction = NOT_RECORDING;
    for (int from = 0; from < DIRECTIONS; from++) {
        test_port_open(&link->ports[from], from == 0 ? port0 : port1);
        link->directions[from].in = &link->ports[from];
        link->directions[from].out = &link->ports[1 - from];
    }
    pid_t child = test_fork();
    if (child == 0)
        relay(link);
    link->relay = child;
    for (int from = 0; from < DIRECTIONS; from++)
        test_port_close(&link->ports[from]);
    return link;
}

void test_link_stop(struct test_link *link)
{
    kill(link->relay, SIGKILL);
    waitpid(link->relay, NULL, 0);
    munmap(link, sizeof *link);
}

void test_link_set_faults(struct test_link *link, int from, const struct test_faults *faults)
{
    lock(link);
    link->directions[from].faults = *faults;
    link->directions[from].dice = faults->seed;
    unlock(link);
}

void test_link_make_bad(struct test_link *link)
{
    const char *seed = getenv("TEST_SEED");
    for (int from = 0; from < DIRECTIONS; from++) {
        struct test_faults faults = {
            .seed = (seed ? strtoull(seed, NULL, 0) : 1) * DIRECTIONS + from,
            .drop_percent = 2,
            .duplicate_percent = 2,
            .reorder_percent = 3,
            .corrupt_percent = 1,
        };
        test_link_set_faults(link, from, &faults);
    }
}

struct test_link_counts test_link_counts(struct test_link *link, int from)
{
    lock(link);
    struct test_link_counts counts = link->directions[from].counts;
    unlock(link);
    return counts;
}

void test_link_record(struct test_link *link, int from)
{
    lock(link);
    link->directions[from].counts = (struct test_link_counts){0};
    link->recorded_direction = from;
    link->recorded = 0;
    unlock(link);
}

size_t test_link_recording(struct test_link *link, const struct test_frame **frames)
{
    lock(link);
    link->recorded_direction = NOT_RECORDING;
    size_t count = link->recorded;
    unlock(link);
    if (count == TEST_MAX_RECORDED_FRAMES)
        FAIL("too many frames to record");
    *frames = link->recording;
    return count;
}

/* One side of the relay: a packet socket with a ring, whose size no sysctl limits. */
#ifndef TEST_SUPPORT_PORT_H
#define TEST_SUPPORT_PORT_H

#include "support/link.h"

struct test_port {
    int fd;
    uint8_t *ring;
    unsigned next_slot;
};

void test_port_open(struct test_port *port, const char *interface);
void test_port_close(struct test_port *port);
/* Takes the next frame, if there is one, and the time of day at which the kernel saw it. */
bool test_port_receive(struct test_port *port, struct test_frame *frame, int64_t *arrival_ns);
void test_port_send(struct test_port *port, const struct test_frame *frame);

#endif

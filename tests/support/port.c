#include "support/port.h"

#include "support/check.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SLOT_BYTES = 2048,
    SLOTS = 8192,
    BLOCK_BYTES = 1 << 16,
    RING_BYTES = SLOT_BYTES * SLOTS,
};

void test_port_open(struct test_port *port, const char *interface)
{
    int fd = CHECK_SYS(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
    int version = TPACKET_V2;
    int on = 1;
    struct tpacket_req ring = {BLOCK_BYTES, RING_BYTES / BLOCK_BYTES, SLOT_BYTES, SLOTS};
    CHECK_SYS(setsockopt(fd, SOL_PACKET, PACKET_VERSION, &version, sizeof version));
    CHECK_SYS(setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on));
    CHECK_SYS(setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring));
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET,
        .sll_protocol = htons(ETH_P_ALL),
        .sll_ifindex = (int)if_nametoindex(interface),
    };
    CHECK_SYS(bind(fd, (struct sockaddr *)&address, sizeof address));
    *port = (struct test_port){
        .fd = fd,
        .ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
    };
    CHECK(port->ring != MAP_FAILED);
}

void test_port_close(struct test_port *port)
{
    munmap(port->ring, RING_BYTES);
    close(port->fd);
}

bool test_port_receive(struct test_port *port, struct test_frame *frame, int64_t *arrival_ns)
{
    uint8_t *slot = port->ring + (size_t)port->next_slot * SLOT_BYTES;
    struct tpacket2_hdr *header = (struct tpacket2_hdr *)slot;
    if (!(__atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
        return false;
    CHECK_LE(header->tp_len, TEST_MAX_FRAME_BYTES);
    frame->length = (uint16_t)header->tp_len;
    frame->lost = false;
    memcpy(frame->bytes, slot + header->tp_mac, frame->length);
    *arrival_ns = header->tp_sec * INT64_C(1000000000) + header->tp_nsec;
    __atomic_store_n(&header->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    port->next_slot = (port->next_slot + 1) % SLOTS;
    return true;
}

void test_port_send(struct test_port *port, const struct test_frame *frame)
{
    /* A host that can't take the frame loses it, as on a wire. */
    (void)send(port->fd, frame->bytes, frame->length, 0);
}

/* Bare AF_PACKET: a frame for each message, received through a mapped ring. */
#include "control/channel.h"
#include "measure/bare.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum {
    EXPERIMENTAL_ETHERTYPE = 0x88b5,
    SLOT_BYTES = 2 * KIB,
    BLOCK_BYTES = 64 * KIB,
    RING_BYTES = MIB,
};

static struct {
    uint8_t *ring;
    size_t offset;
    size_t message_size;
    struct sockaddr_ll peer;
} packets;

static void swap_hardware_addresses(const struct worker *worker)
{
    struct ifreq own = {0};
    if (!control_interface(worker->host.interface, SIOCGIFHWADDR, &own) ||
        own.ifr_hwaddr.sa_family != ARPHRD_ETHER)
        skip_case("%s is no Ethernet interface", worker->host.interface);
    struct ifreq limit = {0};
    if (control_interface(worker->host.interface, SIOCGIFMTU, &limit) &&
        worker->job.size > (uint32_t)limit.ifr_mtu)
        skip_case("the message is larger than the MTU");
    if (!is_neighbour(&worker->host.address, &worker->peer))
        skip_case("the peer is in another subnet");
    send_bytes(worker->channel, own.ifr_hwaddr.sa_data, ETH_ALEN);
    receive_bytes(worker->channel, packets.peer.sll_addr, ETH_ALEN);
    if (packets.peer.sll_addr[0] & 1)
        fail_case("the peer's hardware address is that of a group");
}

static int open_packet(const struct worker *worker)
{
    const int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        skip_case("AF_PACKET needs CAP_NET_RAW: %s", strerror(errno));
    packets.message_size = worker->job.size;
    packets.peer = (struct sockaddr_ll){
        .sll_family = AF_PACKET,
        .sll_protocol = htons(EXPERIMENTAL_ETHERTYPE),
        .sll_ifindex = (int)if_nametoindex(worker->host.interface),
        .sll_halen = ETH_ALEN,
    };
    swap_hardware_addresses(worker);

    const struct tpacket_req ring = {BLOCK_BYTES, RING_BYTES / BLOCK_BYTES, SLOT_BYTES,
                                     RING_BYTES / SLOT_BYTES};
    must(setsockopt(fd, SOL_PACKET, PACKET_VERSION, &(int){TPACKET_V2}, sizeof(int)),
         "choose TPACKET_V2");
    must(setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof ring), "make a packet ring");
    packets.ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(packets.ring == MAP_FAILED ? -1 : 0, "map a packet ring");
    must(bind(fd, (const struct sockaddr *)&packets.peer, sizeof packets.peer),
         "bind a packet socket");
    return fd;
}

static size_t put_frame(int fd, const uint8_t *bytes, size_t size)
{
    const ssize_t result = sendto(fd, bytes, size, MSG_DONTWAIT,
                                  (const struct sockaddr *)&packets.peer, sizeof packets.peer);
    return bytes_moved(result, "send a frame");
}

static size_t get_frame(int fd, uint8_t *bytes, size_t room, bool may_sleep)
{
    (void)fd;
    (void)may_sleep;
    uint8_t *slot = packets.ring + packets.offset;
    struct tpacket2_hdr *header = (void *)slot;
    if (!(__atomic_load_n(&header->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER))
        return 0;
    /* Ethernet pads a short frame. */
    const size_t size = LESSER(header->tp_snaplen, LESSER(room, packets.message_size));
    memcpy(bytes, slot + header->tp_net, size);
    __atomic_store_n(&header->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    packets.offset = (packets.offset + SLOT_BYTES) % RING_BYTES;
    return size;
}

const struct bare_socket bare_packet = {open_packet, put_frame, get_frame};

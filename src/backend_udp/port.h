/* A UDP socket that sends a link's frames. The raw backend has one too. */
#ifndef AV_BACKEND_UDP_PORT_H
#define AV_BACKEND_UDP_PORT_H

#include "link/link.h"

#include <errno.h>

enum {
    /* Up to here, gathering a frame ourselves is quicker than a list of parts. */
    AV_LARGEST_GATHERED = 512
};

/* The longest frame that an MTU allows. */
uint32_t av_udp_frame_bytes(const struct av_host *host, uint32_t mtu);
/* Fails for an interface whose MTU is too small. */
int av_udp_check_mtu(const struct av_host *host, const char *backend, struct av_reason *why);

/* Returns a descriptor or a negative errno; -EADDRINUSE if the port is taken. */
int av_udp_open(const struct av_transport_config *config, bool shares_port, struct av_reason *why);

/* As large as this user may have it. Returns the size granted. */
uint32_t av_grow_buffer(int fd, int option, int forcing_option);

/* Tells the links what ICMP has said, even of frames that the socket didn't send. */
void av_udp_read_errors(const struct av_transport *transport, int fd);

/* For a hub with a key: takes a datagram, and sends on `fd` any refusal that it calls for. */
void av_udp_take_sealed(struct av_link_hub *hub, struct av_transport *transport, int fd,
                        const struct av_location *from, const uint8_t *datagram, size_t length,
                        av_time now);

static inline bool av_batch_is_cut(const struct av_batch *batch)
{
    return batch->length > batch->segment_bytes;
}

/* Copies a short batch into one place, or returns false. */
bool av_batch_gather(const struct av_batch *batch, uint8_t bytes[AV_LARGEST_GATHERED]);

/* These return a negative errno on failure. */
long av_udp_send(int fd, bool is_connected, const struct av_link *link, struct av_batch *batch);
/* For where the kernel won't cut a batch. What fails after the first frame counts as lost. */
long av_send_one_by_one(struct av_link *link, struct av_batch *batch,
                        long (*send_one)(struct av_link *link, struct av_batch *frame));

/* Linux before 6.11 cuts no batch for an interface that doesn't make checksums. */
static inline bool av_udp_refused_to_cut(long result)
{
    return result == -EINVAL || result == -EIO || result == -EPERM;
}

/* Such an error may be ICMP's news of an earlier datagram, to any peer. */
static inline bool av_udp_may_be_old_news(long result)
{
    return result == -ECONNREFUSED || result == -EHOSTUNREACH || result == -ENETUNREACH ||
           result == -EACCES || result == -EMSGSIZE;
}

/* Turns a send's result into a carrier's, and warns once of what is more than a full queue. */
int av_udp_judge(const struct av_link *link, long sent, bool *has_warned);

#endif

/* The bad wire under a link, on raw and udp. */
#include "core/dma.h"
#include "inject/plan.h"
#include "inject/wire.h"
#include "link/link.h"

#include <errno.h>
#include <stdlib.h>

/* The kernel makes the checksum, and would make it right for a damaged frame. So only a frame that
 * a key protects is really damaged; any other is thrown away here, as its receiver's kernel would.
 */
static bool send_frame(struct av_faulty_wire *wire, struct av_wire_frame *frame, av_time now)
{
    struct av_link *link = wire->owner;
    if (frame->damage && !link->hub->config->settings->key_file[0])
        return true;
    if (frame->damage)
        frame->bytes[frame->damage / 8 % frame->length] ^= (uint8_t)(1U << frame->damage % 8);
    frame->damage = 0;
    struct av_batch batch;
    batch.count = 2;
    batch.length = batch.segment_bytes = frame->length;
    batch.has_payload = false;
    batch.parts[1] = (struct iovec){frame->bytes, frame->length};
    return link->hub->carrier->send(link, &batch, now) != -EAGAIN;
}

static const struct av_wire_end link_end = {.send = send_frame};

static void add_frames(struct av_faulty_wire *wire, const struct av_batch *batch, av_time now)
{
    const struct iovec *part = &batch->parts[1];
    size_t part_used = 0;
    for (uint32_t done = 0; done < batch->length; done += batch->segment_bytes) {
        const uint32_t length = AV_MIN(batch->length - done, batch->segment_bytes);
        struct av_wire_frame *frame = av_wire_new_frame(length);
        if (!frame)
            return; /* the rest is lost */
        for (size_t filled = 0, step; filled < length; filled += step, part_used += step) {
            for (; part_used == part->iov_len; part++)
                part_used = 0;
            step = AV_MIN(length - filled, part->iov_len - part_used);
            av_dma_copy(frame->bytes + filled, (const uint8_t *)part->iov_base + part_used,
                        (uint32_t)step);
        }
        av_wire_add(wire, frame, length, now);
    }
}

int av_link_send_with_faults(struct av_link *link, struct av_batch *batch, av_time now)
{
    if (av_inject_port_is_down())
        return 0;
    if (!av_plan_spoils_wire())
        return link->hub->carrier->send(link, batch, now);
    if (!link->faulty_wire) {
        link->faulty_wire = malloc(sizeof *link->faulty_wire);
        if (!link->faulty_wire)
            return -EAGAIN;
        av_wire_open(link->faulty_wire, &link_end, link, link->hub->config->timers);
    }
    /* Short frames may be acknowledgements, which are not tried again. */
    if (batch->length > AV_SMALLEST_FRAME_BYTES && !av_wire_has_room(link->faulty_wire, now))
        return -EAGAIN;
    add_frames(link->faulty_wire, batch, now);
    av_wire_release(link->faulty_wire, now);
    return 0;
}

void av_link_end_faults(struct av_link *link)
{
    if (link->faulty_wire)
        av_wire_close(link->faulty_wire);
    free(link->faulty_wire);
    link->faulty_wire = NULL;
}

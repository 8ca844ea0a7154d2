#include "backend_raw/datagram.h"
#include "sim.h"

#include <errno.h>
#include <stdlib.h>

struct sim sim;

struct sim_datagram {
    struct sim_datagram *next;
    av_time arrives_at;
    unsigned frames;
    size_t length;
    uint8_t bytes[];
};

struct transport {
    struct av_transport base;
    struct av_link_hub hub;
};

struct path {
    struct av_link link;
    uint32_t session;
    uint32_t sent_end; /* past the highest data frame of that session */
    uint8_t last_header[AV_FRAME_HEADER_BYTES];
};

static struct sim_host *host_of(const struct av_transport_config *config)
{
    return AV_CONTAINER(config->endpoint, struct sim_host, endpoint);
}

static struct sim_host *other_than(const struct sim_host *host)
{
    return &sim.hosts[host == &sim.hosts[0]];
}

static bool chance(unsigned thousandths)
{
    return thousandths > 0 && draw_below(&sim.seed, 1000) < thousandths;
}

static void arrive_later(struct sim_host *to, const uint8_t *bytes, size_t length, unsigned frames,
                         av_time when)
{
    struct sim_datagram *datagram = malloc(sizeof *datagram + length);
    assert_non_null(datagram);
    *datagram = (struct sim_datagram){.arrives_at = when, .frames = frames, .length = length};
    memcpy(datagram->bytes, bytes, length);
    struct sim_datagram **place = &to->arrivals;
    while (*place && (*place)->arrives_at <= when)
        place = &(*place)->next;
    datagram->next = *place;
    *place = datagram;
    to->arrival_frames += frames;
}

static bool listens_at(const struct sim_host *host, uint16_t port)
{
    const struct av_endpoint *endpoint = &host->endpoint;
    return !host->is_gone && av_endpoint_is_open(endpoint) && endpoint->place.port == port;
}

/* Returns whether the datagram gets there. */
static bool carry(struct sim_host *from, uint16_t port, uint8_t *bytes, size_t length,
                  unsigned frames)
{
    struct sim_wire *wire = &sim.wire;
    struct sim_host *to = other_than(from);
    const av_time delay = wire->delay ? wire->delay : 10 * AV_MICROSECOND;
    const av_time starts = AV_MAX(from->wire_free_at, sim.now);
    from->sent.datagrams++;
    if ((wire->queue_frames && starts - sim.now > wire->queue_frames * wire->frame_time) ||
        to->arrival_frames + frames > SIM_CAPACITY + SIM_CAPACITY / 8) {
        from->sent.overruns++;
        return false;
    }
    from->wire_free_at = starts + frames * wire->frame_time;
    if (wire->lose_next > 0) {
        wire->lose_next--;
        return false;
    }
    if (!listens_at(to, port) || chance(wire->loss))
        return false;
    const bool is_corrupted = chance(wire->corruption);
    if (is_corrupted) {
        const size_t at = AV_IP_OFFSET + draw_below(&sim.seed, (uint32_t)length - AV_IP_OFFSET);
        bytes[at] ^= (uint8_t)(1 + draw_below(&sim.seed, 255));
    }
    for (unsigned copies = 1 + chance(wire->duplication); copies > 0; copies--) {
        const av_time extra = chance(wire->reordering) ? draw(&sim.seed) % (20 * delay) : 0;
        arrive_later(to, bytes, length, frames, from->wire_free_at + delay + extra);
    }
    return !is_corrupted;
}

/* Returns the number of data frames in it. */
static unsigned count_data(struct path *path, const uint8_t *payload, size_t length,
                           struct sim_counts *counts)
{
    unsigned frames = 0;
    for (size_t at = 0; at + AV_FRAME_HEADER_BYTES <= length;) {
        const struct av_frame frame = av_frame_decode(payload + at);
        if (frame.kind != AV_FRAME_DATA)
            break;
        const unsigned count = (frame.length + path->link.body_bytes - 1) / path->link.body_bytes;
        if (frame.session != path->session)
            path->sent_end = frame.sequence;
        path->session = frame.session;
        if (av_is_before(frame.sequence, path->sent_end))
            counts->data_frames_resent += count;
        else
            path->sent_end = frame.sequence + count;
        counts->trains += count > 1;
        frames += count;
        at += AV_FRAME_HEADER_BYTES + frame.length;
    }
    counts->data_frames += frames;
    return frames;
}

/* Loses some frames, and closes the gaps. Returns the length that is left. */
static uint32_t join_survivors(uint8_t *payload, const struct av_batch *batch,
                               struct sim_counts *counts)
{
    uint32_t length = 0;
    for (uint32_t at = 0; at < batch->length; at += batch->segment_bytes) {
        const uint32_t part = AV_MIN(batch->segment_bytes, batch->length - at);
        if (at > 0 && chance(sim.wire.loss)) {
            counts->data_frames_dropped++;
            continue;
        }
        memmove(payload + length, payload + at, part);
        length += part;
    }
    return length;
}

static int send_batch(struct av_link *link, struct av_batch *batch, av_time now)
{
    (void)now;
    static const uint8_t mac[ETH_ALEN];
    static uint8_t payload[UINT16_MAX];
    static uint8_t datagram[AV_DATAGRAM_HEADER_BYTES + UINT16_MAX];
    const struct av_transport_config *config = link->hub->config;
    struct sim_host *host = host_of(config);
    size_t length = 0;
    for (unsigned i = 1; i < batch->count; length += batch->parts[i++].iov_len)
        memcpy(payload + length, batch->parts[i].iov_base, batch->parts[i].iov_len);
    assert_int_equal(length, batch->length);
    assert_true(length <= AV_BATCH_BYTES && batch->segment_bytes <= SIM_FRAME_BYTES);
    const unsigned data_frames =
        count_data(AV_CONTAINER(link, struct path, link), payload, length, &host->sent);

    struct av_datagram_template template;
    const struct av_location self = {config->host->address, config->port};
    av_datagram_prepare(&template, &self, mac, &link->path.location, mac);
    memcpy(AV_CONTAINER(link, struct path, link)->last_header, payload, AV_FRAME_HEADER_BYTES);
    memcpy(host->sent.last_header, payload, AV_FRAME_HEADER_BYTES);
    const struct sim_wire *wire = &sim.wire;
    const uint32_t total =
        wire->joins_frames ? join_survivors(payload, batch, &host->sent) : batch->length;
    const uint32_t step = wire->keeps_batches || wire->joins_frames ? total : batch->segment_bytes;
    for (uint32_t at = 0; at < total; at += step) {
        const uint32_t part = AV_MIN(step, total - at);
        if (wire->largest_frame && part > wire->largest_frame)
            continue;
        const unsigned frames = (part + batch->segment_bytes - 1) / batch->segment_bytes;
        av_datagram_stamp(&template, part, datagram);
        memcpy(datagram + AV_DATAGRAM_HEADER_BYTES, payload + at, part);
        av_datagram_finish_checksum(datagram, part);
        if (!carry(host, link->path.location.port, datagram, AV_DATAGRAM_HEADER_BYTES + part,
                   frames) &&
            data_frames > 0)
            host->sent.data_frames_dropped += frames;
    }
    return 0;
}

static void unanswered(struct av_link *link, unsigned count)
{
    (void)count;
    const struct sim_host *host = host_of(link->hub->config);
    if (!listens_at(other_than(host), link->path.location.port))
        av_link_refused(link, AV_CONTAINER(link, struct path, link)->last_header,
                        AV_FRAME_HEADER_BYTES);
}

static void greeted(struct av_link *link)
{
    host_of(link->hub->config)->greetings++;
}

static uint64_t seeded_random(void)
{
    return draw(&sim.seed);
}

struct unread {
    struct av_unread_batch batch;
    struct sim_counts *counts;
    unsigned reads;
};

static int scatter(struct av_unread_batch *batch, struct iovec *parts, unsigned count)
{
    struct unread *unread = AV_CONTAINER(batch, struct unread, batch);
    size_t at = 0;
    for (unsigned i = 0; i < count; at += parts[i++].iov_len) {
        assert_true(at + parts[i].iov_len <= batch->length);
        memcpy(parts[i].iov_base, batch->head + at, parts[i].iov_len);
        if (i > 0 && parts[i].iov_len != AV_FRAME_HEADER_BYTES)
            unread->counts->landed_bytes += parts[i].iov_len;
    }
    assert_int_equal(at, batch->length);
    unread->reads++;
    return 0;
}

static void take(struct sim_host *host, const struct sim_datagram *datagram)
{
    static uint8_t buffer[UINT16_MAX];
    struct av_location from;
    uint32_t length;
    if (!av_datagram_parse(datagram->bytes, datagram->length, &from, &length) ||
        !av_datagram_checksum_is_right(datagram->bytes, length))
        return;
    const uint8_t *payload = datagram->bytes + AV_DATAGRAM_HEADER_BYTES;
    struct av_link *link = av_link_of(av_transport_admit(host->endpoint.transports[0], &from));
    if (length <= SIM_FRAME_BYTES) {
        av_link_input(link, payload, length, sim.now);
        return;
    }
    struct unread unread = {
        .batch = {payload, SIM_FRAME_BYTES, length, buffer, scatter},
        .counts = &other_than(host)->sent,
    };
    av_link_input_unread(link, &unread.batch, sim.now);
    assert_int_equal(unread.reads, 1);
}

static av_time next_read(const struct sim_host *host)
{
    return host->arrivals ? AV_MAX(host->arrivals->arrives_at, host->reads_at) : AV_NEVER;
}

static bool receive(struct av_transport *transport, unsigned events, av_time now)
{
    (void)events;
    struct sim_host *host = host_of(&transport->config);
    bool arrived = false;
    while (next_read(host) <= now) {
        struct sim_datagram *datagram = host->arrivals;
        host->arrivals = datagram->next;
        host->arrival_frames -= datagram->frames;
        host->reads_at = now + host->read_time;
        take(host, datagram);
        free(datagram);
        arrived = true;
    }
    return arrived;
}

static int open_transport(const struct av_transport_config *config, struct av_transport **opened,
                          struct av_reason *why)
{
    (void)why;
    static const struct av_carrier carrier = {send_batch, unanswered, greeted, seeded_random};
    struct transport *transport = calloc(1, sizeof *transport);
    assert_non_null(transport);
    transport->base.config = *config;
    *opened = &transport->base;
    return av_link_hub_open(&transport->hub, &carrier, &transport->base.config, SIM_FRAME_BYTES,
                            SIM_CAPACITY);
}

static void close_transport(struct av_transport *base)
{
    struct transport *transport = AV_CONTAINER(base, struct transport, base);
    av_link_hub_close(&transport->hub);
    free(transport);
}

static struct av_path *open_path(const struct av_path *base)
{
    struct path *path = calloc(1, sizeof *path);
    assert_non_null(path);
    av_link_open(&path->link, &AV_CONTAINER(base->transport, struct transport, base)->hub, base);
    path->link.may_invite_trains = !sim.wire.joins_frames;
    return &path->link.path;
}

static void close_path(struct av_path *path)
{
    av_link_close(av_link_of(path));
    free(path);
}

static const struct av_backend backend = {
    .name = "simulation",
    .reverse_fragments = true,
    .open = open_transport,
    .close = close_transport,
    .receive = receive,
    .open_path = open_path,
    .close_path = close_path,
    .connect = av_link_connect,
    .queue = av_link_queue,
    .flush = av_link_flush,
    .revoke = av_link_revoke,
    .settle = av_link_settle,
    .is_confirmed = av_link_is_confirmed,
};

void sim_open(uint64_t seed, const struct sim_wire *wire)
{
    sim = (struct sim){.seed = seed, .now = AV_SECOND, .wire = *wire};
    for (unsigned i = 0; i < 2; i++) {
        struct sim_host *host = &sim.hosts[i];
        struct av_reason why;
        host->node = (struct av_node){
            .settings = {.patience_ms = 5000, .port_base = 21000},
            .host.address = av_address_from_ipv4(htonl(0xc0000201 + i)),
            .backends = {{&backend}, 1},
        };
        assert_int_equal(av_context_open(&host->context, &host->node), 0);
        assert_int_equal(av_endpoint_open(&host->endpoint, &host->node, 0, &why), 0);
        assert_int_equal(av_pd_create(&host->context, &host->pd), 0);
        host->endpoint.now = sim.now;
    }
}

static void drop_arrivals(struct sim_host *host)
{
    while (host->arrivals) {
        struct sim_datagram *datagram = host->arrivals;
        host->arrivals = datagram->next;
        free(datagram);
    }
    host->arrival_frames = 0;
}

void sim_close(void)
{
    sim_free_objects();
    for (unsigned i = 0; i < 2; i++) {
        av_endpoint_close(&sim.hosts[i].endpoint);
        drop_arrivals(&sim.hosts[i]);
    }
}

void sim_part(unsigned host)
{
    av_absence_part(&sim.hosts[host].endpoint);
    av_endpoint_close_sockets(&sim.hosts[host].endpoint);
    drop_arrivals(&sim.hosts[host]);
}

void sim_resume(unsigned host, uint16_t port)
{
    struct av_reason why;
    assert_int_equal(av_endpoint_reopen(&sim.hosts[host].endpoint, port, &why), 0);
    av_absence_return(&sim.hosts[host].endpoint, 0);
}

static bool is_running(const struct sim_host *host)
{
    return !host->is_stopped && !host->is_gone;
}

void sim_step(av_time limit)
{
    av_time next = limit;
    for (const struct sim_host *host = sim.hosts; host < sim.hosts + 2; host++) {
        if (!is_running(host))
            continue;
        next = AV_MIN(next, next_read(host));
        next = AV_MIN(next, av_timers_next(&host->endpoint.timers));
        if (av_endpoint_has_output(&host->endpoint))
            next = sim.now;
    }
    sim.now = AV_MAX(next, sim.now + 1);
    for (struct sim_host *host = sim.hosts; host < sim.hosts + 2; host++)
        if (is_running(host))
            av_endpoint_progress(&host->endpoint, sim.now);
}

void sim_run_for(av_time length)
{
    for (const av_time end = sim.now + length; sim.now < end;)
        sim_step(end);
}

struct av_link *sim_link(unsigned host)
{
    const struct av_list *peers = &sim.hosts[host].endpoint.peers;
    assert_false(av_list_is_empty(peers));
    struct av_peer *peer = AV_CONTAINER(peers->next, struct av_peer, in_endpoint);
    return av_link_of(av_choice_admit(peer, peer->endpoint->transports[0]));
}

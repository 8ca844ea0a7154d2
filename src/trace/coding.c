#include "trace/coding.h"

#include <endian.h>
#include <linux/types.h>
#include <string.h>

#define MARK "anyverbs trace\r\n"

enum {
    KIND_BITS = 0x3f,
    HAS_WORK = 0x40,
    HAS_ABSENCE = 0x80,
    HAS_MORE = 0x80, /* in a byte of a number */
};

struct stored_header {
    char mark[sizeof MARK - 1];
    __le32 version, is_mpi, rank, job_size, pid, unused;
    __le64 started_at;
    char host[72], job[64], backend[16], command[256];
    uint8_t padding[56];
};

_Static_assert(sizeof(struct stored_header) == AV_TRACE_HEADER_BYTES, "the header's layout");

static const uint8_t field_counts[AV_TRACE_KINDS] = {
    [AV_TRACE_END] = 1,        [AV_TRACE_GROUP] = 2,   [AV_TRACE_MEMBERS] = 3,
    [AV_TRACE_SEND] = 4,       [AV_TRACE_PUT] = 2,     [AV_TRACE_GET] = 2,
    [AV_TRACE_SENT] = 1,       [AV_TRACE_POST] = 0,    [AV_TRACE_RECEIVE] = 5,
    [AV_TRACE_COLLECTIVE] = 4, [AV_TRACE_ENTER] = 4,   [AV_TRACE_LEAVE] = 1,
    [AV_TRACE_QP] = 9,         [AV_TRACE_AIM] = 5,     [AV_TRACE_REQUEST] = 4,
    [AV_TRACE_COMPLETION] = 1, [AV_TRACE_ARRIVAL] = 4,
};

/* Into zeroes. */
#define COPY_TEXT(to, from) \
    memcpy(to, from, strnlen(from, (sizeof(to) < sizeof(from) ? sizeof(to) : sizeof(from)) - 1))

void av_trace_encode_header(uint8_t bytes[AV_TRACE_HEADER_BYTES],
                            const struct av_trace_header *header)
{
    const struct av_identity_figures *identity = &header->identity;
    struct stored_header stored = {
        .version = htole32(AV_TRACE_VERSION),
        .is_mpi = htole32(header->is_mpi),
        .rank = htole32((uint32_t)identity->rank),
        .job_size = htole32((uint32_t)identity->job_size),
        .pid = htole32((uint32_t)header->pid),
        .started_at = htole64(identity->started_at),
    };
    memcpy(stored.mark, MARK, sizeof stored.mark);
    COPY_TEXT(stored.host, identity->host);
    COPY_TEXT(stored.job, identity->job);
    COPY_TEXT(stored.backend, identity->backend);
    COPY_TEXT(stored.command, identity->command);
    memcpy(bytes, &stored, sizeof stored);
}

uint32_t av_trace_decode_header(const uint8_t bytes[AV_TRACE_HEADER_BYTES],
                                struct av_trace_header *header)
{
    struct stored_header stored;
    memcpy(&stored, bytes, sizeof stored);
    if (memcmp(stored.mark, MARK, sizeof stored.mark) != 0)
        return 0;
    if (le32toh(stored.version) != AV_TRACE_VERSION)
        return le32toh(stored.version);
    *header = (struct av_trace_header){
        .identity = {.rank = (int32_t)le32toh(stored.rank),
                     .job_size = (int32_t)le32toh(stored.job_size),
                     .started_at = le64toh(stored.started_at)},
        .pid = (int32_t)le32toh(stored.pid),
        .is_mpi = stored.is_mpi != 0,
    };
    COPY_TEXT(header->identity.host, stored.host);
    COPY_TEXT(header->identity.job, stored.job);
    COPY_TEXT(header->identity.backend, stored.backend);
    COPY_TEXT(header->identity.command, stored.command);
    return AV_TRACE_VERSION;
}

static uint8_t *put_number(uint8_t *next, uint64_t number)
{
    for (; number >= HAS_MORE; number >>= 7)
        *next++ = (uint8_t)(number | HAS_MORE);
    *next = (uint8_t)number;
    return next + 1;
}

size_t av_trace_encode(uint8_t *bytes, const struct av_trace_event *event, av_time before)
{
    const struct av_trace_work *work = &event->work;
    const bool has_absence = work->kept_off || work->asleep;
    bytes[0] =
        (uint8_t)(event->kind | (work->elapsed ? HAS_WORK : 0) | (has_absence ? HAS_ABSENCE : 0));
    uint8_t *next = put_number(bytes + 1, event->at - before - work->elapsed);
    if (work->elapsed)
        next = put_number(next, work->elapsed);
    if (has_absence)
        next = put_number(put_number(next, work->kept_off), work->asleep);
    for (uint8_t i = 0; i < field_counts[event->kind]; i++)
        next = put_number(next, event->fields[i]);
    return (size_t)(next - bytes);
}

struct scanner {
    const uint8_t *next, *end;
    bool is_cut_off, is_bad;
};

static uint64_t take_number(struct scanner *scanner)
{
    uint64_t number = 0;
    for (unsigned shift = 0; scanner->next < scanner->end; shift += 7) {
        const uint8_t byte = *scanner->next++;
        number |= (uint64_t)(byte & (HAS_MORE - 1)) << shift;
        scanner->is_bad |= shift == 63 && byte > 1;
        if (byte < HAS_MORE || shift == 63)
            return number;
    }
    scanner->is_cut_off = true;
    return 0;
}

int av_trace_decode(const uint8_t *bytes, size_t length, av_time before,
                    struct av_trace_event *event)
{
    if (length == 0)
        return 0;
    const unsigned kind = bytes[0] & KIND_BITS;
    if (kind < AV_TRACE_END || kind >= AV_TRACE_KINDS)
        return -1;
    struct scanner scanner = {.next = bytes + 1, .end = bytes + length};
    struct av_trace_work *work = &event->work;
    *event = (struct av_trace_event){.kind = (enum av_trace_kind)kind};
    const av_time waited = take_number(&scanner);
    if (bytes[0] & HAS_WORK)
        work->elapsed = take_number(&scanner);
    if (bytes[0] & HAS_ABSENCE) {
        work->kept_off = take_number(&scanner);
        work->asleep = take_number(&scanner);
    }
    for (uint8_t i = 0; i < field_counts[kind]; i++)
        event->fields[i] = take_number(&scanner);
    if (scanner.is_cut_off)
        return 0;
    if (scanner.is_bad || work->kept_off > work->elapsed ||
        work->asleep > work->elapsed - work->kept_off ||
        __builtin_add_overflow(before, waited, &event->at) ||
        __builtin_add_overflow(event->at, work->elapsed, &event->at))
        return -1;
    return (int)(scanner.next - bytes);
}

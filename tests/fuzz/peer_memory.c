#include "peer_memory.h"

#include "peer.h"

#include <errno.h>
#include <sys/syscall.h>

enum {
    RECORDS_ADDRESS = 0x10000,
    KEY_SLOTS = 2,
    DATA_BYTES = 2 * LONGEST_MESSAGE,
};

static struct records {
    uint64_t cookie;
    uint64_t key_table;
    uint64_t key_table_size;
    uint64_t key_slots[KEY_SLOTS];
    struct av_region_card region;
    uint64_t qps[ROLE_UD];
    struct av_qp_card cards[ROLE_UD];
    uint32_t psns[ROLE_UD];
} records;
static uint8_t data[DATA_BYTES];

static uintptr_t address_of(const void *record)
{
    return RECORDS_ADDRESS + ((uintptr_t)record - (uintptr_t)&records);
}

void peer_memory_open(uint64_t cookie, struct av_shm_side *side)
{
    const struct av_pd *pd = (const struct av_pd *)(uintptr_t)RECORDS_ADDRESS;
    records = (struct records){
        .cookie = cookie,
        .key_table = address_of(&records.key_table_size),
        .key_table_size = KEY_SLOTS,
        .key_slots = {0, address_of(&records.region)},
        .region = {pd, (uint8_t *)(uintptr_t)PEER_ADDRESS, PEER_ADDRESS, DATA_BYTES, PEER_KEY,
                   AV_REMOTE_RIGHTS},
    };
    for (enum role role = 0; role < ROLE_UD; role++) {
        records.qps[role] = address_of(&records.cards[role]);
        records.cards[role] = (struct av_qp_card){
            .pd = pd,
            .expected_psn = (const uint32_t *)address_of(&records.psns[role]),
            .access = AV_REMOTE_RIGHTS,
            .path_mtu = RIG_MTU,
            .peer_qp_number = rig.qps[role]->number,
            .peer = rig.self,
        };
    }
    side->pointer_bytes = input_below(4) < 3 ? sizeof(void *) : 0;
    side->can_reach = input_below(4) < 3;
    side->mapped_at = address_of(&records.cookie);
    side->directory = (struct av_directory){address_of(&records.key_table), address_of(records.qps),
                                            rig.first_peer_number, ROLE_UD};
    side->generation = 1;
    if (input_rarely())
        input_spoil(side, offsetof(struct av_shm_side, directory) + sizeof side->directory);
}

void peer_memory_follow(void)
{
    for (enum role role = 0; role < ROLE_UD; role++)
        records.psns[role] = rig.qps[role]->requester.next_psn & AV_PSN_MASK;
}

void peer_memory_spoil(void)
{
    input_spoil(&records, sizeof records);
}

/* As much of the part as is mapped. */
static struct iovec find(struct iovec part)
{
    const size_t in_records = (uintptr_t)part.iov_base - RECORDS_ADDRESS;
    const size_t in_data = (uintptr_t)part.iov_base - PEER_ADDRESS;
    if (in_records < sizeof records)
        return (struct iovec){(uint8_t *)&records + in_records,
                              AV_MIN(part.iov_len, sizeof records - in_records)};
    if (in_data < sizeof data)
        return (struct iovec){data + in_data, AV_MIN(part.iov_len, sizeof data - in_data)};
    return (struct iovec){data, 0};
}

/* Returns the bytes copied, from `done` on in our own list. */
static size_t copy_part(bool is_write, const struct iovec *own, size_t own_count, size_t done,
                        struct iovec theirs)
{
    size_t copied = 0;
    for (const struct iovec *part = own; part < own + own_count; part++) {
        const size_t skipped = AV_MIN(done, part->iov_len);
        const size_t length = AV_MIN(part->iov_len - skipped, theirs.iov_len - copied);
        done -= skipped;
        if (length == 0)
            continue;
        uint8_t *ours = (uint8_t *)part->iov_base + skipped;
        uint8_t *place = (uint8_t *)theirs.iov_base + copied;
        EXPECT(!is_write || memory_may_leave(ours, length));
        if (theirs.iov_base != data)
            memcpy(is_write ? place : ours, is_write ? ours : place, length);
        else if (!is_write)
            memset(ours, PEER_FILLING, length);
        copied += length;
    }
    return copied;
}

static long copy(bool is_write, const struct iovec *own, size_t own_count,
                 const struct iovec *theirs, size_t their_count)
{
    EXPECT(their_count <= AV_REACH_PARTS);
    size_t done = 0;
    for (const struct iovec *part = theirs; part < theirs + their_count; part++) {
        const struct iovec found = find(*part);
        done += copy_part(is_write, own, own_count, done, found);
        if (found.iov_base == data && found.iov_len > 0)
            target_reached(is_write ? "a copy to the peer" : "a copy from the peer");
        if (found.iov_len < part->iov_len && done == 0)
            return errno = EFAULT, -1;
        if (found.iov_len < part->iov_len)
            break;
    }
    return (long)done;
}

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number != SYS_process_vm_readv && number != SYS_process_vm_writev)
        return __real_syscall(number, a, b, c, d, e, f);
    return copy(number == SYS_process_vm_writev, (const struct iovec *)b, (size_t)c,
                (const struct iovec *)d, (size_t)e);
}

/* The peer is this very process, which would wait for ever for a copy that it claims to make. */
bool __wrap_av_process_is_halted(pid_t process);
bool __wrap_av_process_is_halted(pid_t process)
{
    (void)process;
    return true;
}

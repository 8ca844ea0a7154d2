#include "core/counter_store.h"

#include "core/system.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

enum {
    LAYOUT_VERSION = 1, /* part of the key */
    KEYS_TRIED = 8,
    PLACES = 16384,
    PLACES_TRIED = 32,
    PORT_BITS = 16,
};

struct label {
    _Atomic uint64_t owner; /* a digest of the device, and then the port; 0 if free */
    _Atomic av_time claimed_at;
};

union place {
    struct av_counters counters;
    uint8_t bytes[256];
};
_Static_assert(sizeof(union place) == 256, "more counters need a new LAYOUT_VERSION");

/* Pages that no port has used take no memory. */
struct store {
    struct label labels[PLACES];
    union place places[PLACES];
};

static uint64_t mix(uint64_t digest, uint64_t value)
{
    digest = (digest ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 29;
}

/* Anybody can take any key. */
static struct store *attach_own(key_t key)
{
    struct shmid_ds segment;
    const int id = shmget(key, sizeof(struct store), IPC_CREAT | S_IRUSR | S_IWUSR);
    if (id < 0 || shmctl(id, IPC_STAT, &segment) != 0 || segment.shm_perm.cuid != geteuid() ||
        (segment.shm_perm.mode & ACCESSPERMS) != (S_IRUSR | S_IWUSR) ||
        segment.shm_segsz != sizeof(struct store))
        return NULL;
    void *store = shmat(id, NULL, 0);
    return store == MAP_FAILED ? NULL : store;
}

static struct store *attach(void)
{
    for (uint64_t i = 0; i < KEYS_TRIED; i++) {
        const uint64_t digest = mix(mix(mix(LAYOUT_VERSION, 0), geteuid()), i);
        struct store *store = attach_own((key_t)(digest & INT32_MAX) | 1);
        if (store)
            return store;
    }
    void *store = mmap(NULL, sizeof(struct store), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return store == MAP_FAILED ? NULL : store;
}

/* Its address stays for the life of the process. Neither takes a lock to read: the view may ask in
 * a signal handler. */
static _Atomic(struct store *) attached;
static _Atomic bool is_withdrawn;

/* Under the process lock. */
static struct store *the_store(void)
{
    if (attached && !is_withdrawn)
        return attached;
    struct store *fresh = attach();
    if (!attached)
        attached = fresh;
    else if (fresh && mremap(fresh, sizeof *fresh, sizeof *fresh, MREMAP_MAYMOVE | MREMAP_FIXED,
                             attached) == MAP_FAILED)
        munmap(fresh, sizeof *fresh);
    is_withdrawn = false;
    return attached;
}

void av_counters_withdraw(void)
{
    if (!attached)
        return;
    is_withdrawn = true;
    (void)mmap(attached, sizeof(struct store), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

/* Test hosts share addresses, and namespaces use an inode number in turn. */
static uint64_t device_digest(const struct av_address *host)
{
    uint64_t network = 0;
    struct stat status;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &network, &(socklen_t){sizeof network}) != 0 &&
        stat("/proc/thread-self/ns/net", &status) == 0)
        network = status.st_ino;
    av_close(&fd);
    uint64_t words[2];
    memcpy(words, host->bytes, sizeof words);
    return mix(mix(mix(1, network), words[0]), words[1]) >> PORT_BITS | 1;
}

/* With none free, the oldest claim yields: it is most likely that of a namespace long gone. */
static uint32_t find_place(struct store *store, uint64_t owner)
{
    const uint64_t first = mix(owner, 0);
    uint32_t oldest = first % PLACES;
    for (uint32_t i = 0; i < PLACES_TRIED; i++) {
        const uint32_t index = (first + i) % PLACES;
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&store->labels[index].owner, &found, owner) ||
            found == owner)
            return index;
        if (store->labels[index].claimed_at < store->labels[oldest].claimed_at)
            oldest = index;
    }
    store->places[oldest].counters = (struct av_counters){0};
    store->labels[oldest].owner = owner;
    return oldest;
}

struct av_counters *av_counters_claim(const struct av_location *location)
{
    struct store *store = the_store();
    if (!store)
        return NULL;
    const uint32_t index =
        find_place(store, device_digest(&location->address) << PORT_BITS | location->port);
    store->labels[index].claimed_at = av_clock();
    return &store->places[index].counters;
}

struct av_counters av_counters_sum(const struct av_address *host)
{
    struct av_counters sum = {0};
    /* A process that only reads keeps no segment, which would stand in CRIU's way. */
    struct store *own = is_withdrawn ? NULL : attached;
    struct store *store = own ? own : attach();
    const uint64_t device = device_digest(host);
    for (uint32_t index = 0; store && index < PLACES; index++) {
        if (store->labels[index].owner >> PORT_BITS != device)
            continue;
        for (size_t i = 0; i < AV_COUNTERS; i++)
            sum.values[i] +=
                __atomic_load_n(&store->places[index].counters.values[i], __ATOMIC_RELAXED);
    }
    if (store && !own)
        munmap(store, sizeof *store);
    return sum;
}

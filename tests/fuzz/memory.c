#include "memory.h"

#include "core/endpoint.h"
#include "core/numbers.h"
#include "target.h"

enum {
    GUARD_BYTES = 64,
    SMALL_BYTES = 8192,
    LARGE_BYTES = 72 * 1024,
    LOCAL_BYTES = 3 * LARGE_BYTES,
    ARENA_BYTES = LOCAL_BYTES + LARGE_BYTES + ZONES * (SMALL_BYTES + GUARD_BYTES),
    ALL_RIGHTS = AV_REMOTE_RIGHTS | IBV_ACCESS_LOCAL_WRITE,
    UNTOUCHED = 0xe7,
};

static const struct {
    uint32_t length;
    unsigned access;
} plans[ZONES] = {
    [ZONE_OPEN] = {LARGE_BYTES, ALL_RIGHTS},
    [ZONE_ON_DEMAND] = {SMALL_BYTES, ALL_RIGHTS | IBV_ACCESS_ON_DEMAND},
    [ZONE_READ_ONLY] = {SMALL_BYTES, IBV_ACCESS_REMOTE_READ},
    [ZONE_BEHIND_WINDOW] = {SMALL_BYTES, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND},
    [ZONE_LOCAL] = {LOCAL_BYTES, IBV_ACCESS_LOCAL_WRITE},
    [ZONE_FOREIGN] = {SMALL_BYTES, ALL_RIGHTS},
};

struct zone zones[ZONES];
static _Alignas(4096) uint8_t arena[ARENA_BYTES];
static uint8_t expected[ARENA_BYTES];
static uint32_t lent_bytes;

/* The real one reads /proc, which would take most of an input's time. */
int __wrap_av_mapping_check(uintptr_t start, size_t length, bool writable);
int __wrap_av_mapping_check(uintptr_t start, size_t length, bool writable)
{
    (void)writable;
    EXPECT(start >= (uintptr_t)arena && length <= (uintptr_t)arena + sizeof arena - start);
    return 0;
}

void memory_open(struct av_pd *pd, struct av_pd *foreign_pd)
{
    memset(arena, UNTOUCHED, sizeof arena);
    memset(expected, UNTOUCHED, sizeof expected);
    lent_bytes = 0;
    uint8_t *next = arena;
    for (enum zone_name name = 0; name < ZONES; name++) {
        struct zone *zone = &zones[name];
        if (name == ZONE_WINDOW)
            continue;
        *zone = (struct zone){.bytes = next + GUARD_BYTES, .length = plans[name].length};
        next = zone->bytes + zone->length;
        EXPECT(av_region_create(name == ZONE_FOREIGN ? foreign_pd : pd, zone->bytes, zone->length,
                                (uintptr_t)zone->bytes, plans[name].access, &zone->region) == 0);
        zone->key = zone->region->entry.card.key;
    }
    struct av_window *window;
    EXPECT(av_window_create(pd, IBV_MW_TYPE_2, &window) == 0);
    zones[ZONE_WINDOW] = (struct zone){.bytes = zones[ZONE_BEHIND_WINDOW].bytes + GUARD_BYTES,
                                       .length = SMALL_BYTES - 2 * GUARD_BYTES,
                                       .key = window->verbs.rkey};
}

void memory_bind_window(const struct av_qp *qp)
{
    const struct zone *zone = &zones[ZONE_WINDOW];
    (void)av_window_bind(qp, &(struct av_bind){(uintptr_t)zone->bytes, zone->length,
                                               zones[ZONE_BEHIND_WINDOW].key, zone->key,
                                               AV_REMOTE_RIGHTS});
}

static void accept_changes(const uint8_t *bytes, size_t length)
{
    memcpy(expected + (bytes - arena), bytes, length);
}

void memory_deregister(enum zone_name name, struct av_endpoint *endpoint)
{
    struct zone *zone = &zones[name];
    if (!zone->region)
        return;
    av_endpoint_revoke(endpoint, zone->region);
    EXPECT(av_region_destroy(zone->region) == 0);
    zone->region = NULL;
    if (plans[name].access & AV_REMOTE_STORES)
        accept_changes(zone->bytes, zone->length);
}

struct ibv_sge memory_lend(uint32_t length)
{
    const struct zone *zone = &zones[ZONE_LOCAL];
    const struct ibv_sge part = {(uintptr_t)zone->bytes + lent_bytes,
                                 length + GUARD_BYTES <= zone->length - lent_bytes ? length : 0,
                                 zone->key};
    lent_bytes += part.length ? part.length + GUARD_BYTES : 0;
    return part;
}

void memory_take_back(struct ibv_sge part)
{
    accept_changes((const uint8_t *)(uintptr_t)part.addr, part.length);
}

static bool lies_in(const uint8_t *start, size_t size, const uint8_t *bytes, size_t length)
{
    const uintptr_t offset = (uintptr_t)bytes - (uintptr_t)start;
    return offset <= size && length <= size - offset;
}

bool memory_may_leave(const uint8_t *bytes, size_t length)
{
    for (enum zone_name name = 0; name <= ZONE_WINDOW; name++)
        if ((zones[name].region || name == ZONE_WINDOW) &&
            lies_in(zones[name].bytes, zones[name].length, bytes, length))
            return true;
    return length == 0 || !lies_in(arena, sizeof arena, bytes, 1);
}

void memory_check(void)
{
    for (enum zone_name name = 0; name <= ZONE_WINDOW; name++)
        if (name == ZONE_WINDOW || (zones[name].region && (plans[name].access & AV_REMOTE_STORES)))
            accept_changes(zones[name].bytes, zones[name].length);
    EXPECT(memcmp(arena, expected, sizeof arena) == 0);
}

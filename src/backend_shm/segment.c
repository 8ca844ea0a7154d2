#include "backend_shm/halted.h"
#include "backend_shm/shm.h"
#include "core/system.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

static size_t direction_bytes(struct av_shm_sizes sizes)
{
    return sizes.cells * sizeof(struct av_cell) + sizes.bulk_bytes;
}

static size_t segment_bytes(struct av_shm_sizes sizes)
{
    return AV_SHM_HEADER_BYTES + 2 * direction_bytes(sizes);
}

int av_shm_create_segment(struct av_shm_sizes sizes)
{
    /* Going past this limit would raise a signal. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < segment_bytes(sizes))
        return -EFBIG;
    int fd = memfd_create("anyverbs", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)segment_bytes(sizes)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    const int error = errno;
    av_close(&fd);
    return -error;
}

static bool is_power_of_two_in(uint32_t number, uint32_t least, uint32_t most)
{
    return number >= least && number <= most && (number & (number - 1)) == 0;
}

/* Memory that could shrink would kill us when we touched it. */
static bool is_sound(int fd, struct av_shm_sizes sizes)
{
    struct stat about;
    const int seals = fcntl(fd, F_GET_SEALS);
    return is_power_of_two_in(sizes.cells, AV_FEWEST_CELLS, AV_MOST_CELLS) &&
           is_power_of_two_in(sizes.bulk_bytes, AV_LEAST_BULK_BYTES, AV_MOST_BULK_BYTES) &&
           seals >= 0 && (seals & F_SEAL_SHRINK) && fstat(fd, &about) == 0 &&
           (size_t)about.st_size == segment_bytes(sizes);
}

static struct av_cell *cells_of(const struct av_shm_connection *connection, size_t side)
{
    return (void *)((uint8_t *)connection->header + AV_SHM_HEADER_BYTES +
                    side * direction_bytes(connection->sizes));
}

int av_shm_map_segment(struct av_shm_connection *connection, int fd, struct av_shm_sizes sizes,
                       enum av_shm_role role)
{
    if (!is_sound(fd, sizes))
        return -EPROTO;
    struct av_shm_header *header =
        mmap(NULL, segment_bytes(sizes), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (header == MAP_FAILED)
        return -errno;
    const size_t own = role == AV_SHM_ACCEPTOR;
    const size_t peer = role == AV_SHM_DIALLER;
    connection->header = header;
    connection->sizes = sizes;
    connection->own = &header->sides[own];
    connection->peer = &header->sides[peer];
    connection->writer.cells = cells_of(connection, own);
    connection->writer.bulk = (uint8_t *)(connection->writer.cells + sizes.cells);
    connection->reader.cells = cells_of(connection, peer);
    connection->reader.bulk = (uint8_t *)(connection->reader.cells + sizes.cells);

    const struct av_transport_config *config = &connection->shm->transport.config;
    if (role != AV_SHM_ACCEPTOR)
        header->cookie = av_random();
    /* A peer that we can't see could hold up a deregistration by stopping. */
    connection->lets_reach =
        !config->settings->avoids_single_copy && av_process_is_visible(connection->peer_pid);
    connection->own->pointer_bytes = connection->lets_reach ? sizeof(void *) : 0;
    connection->own->mapped_at = (uintptr_t)header;
    connection->own->directory = av_endpoint_directory(config->endpoint);
    connection->own->generation = av_random() / 2 + 1;
    connection->own->is_asleep = true;
    return 0;
}

void av_shm_unmap_segment(struct av_shm_connection *connection)
{
    if (connection->header)
        munmap(connection->header, segment_bytes(connection->sizes));
}

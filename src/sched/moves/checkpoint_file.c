#include "sched/moves/checkpoint_file.h"

#include "core/system.h"
#include "sched/moves/calls.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "anyverbs checkpoint\n"

enum {
    VERSION = 1,
    MAGIC_BYTES = sizeof MAGIC - 1,
    LEAD_BYTES = MAGIC_BYTES + 3 * sizeof(uint32_t),
    LONGEST_INDEX = MOST_CHECKPOINTED_JOBS * 1024,
    CHUNK_BYTES = 1 << 20,
};

struct field_writer checkpoint_head(const struct checkpoint_index *index)
{
    struct field_writer body = {0};
    put_u8(&body, index->were_stopped);
    put_u32(&body, (uint32_t)index->count);
    for (size_t i = 0; i < index->count; i++) {
        const struct checkpoint_entry *const entry = &index->entries[i];
        put_text(&body, entry->record.id);
        put_text(&body, entry->record.home);
        put_text(&body, entry->record.node);
        put_text(&body, entry->record.command);
        put_u64(&body, entry->length);
        put_u32(&body, entry->checksum);
    }
    struct field_writer head = {0};
    put_raw(&head, MAGIC, MAGIC_BYTES);
    put_u32(&head, VERSION);
    put_u32(&head, (uint32_t)crc32_z(0, body.bytes, body.length));
    put_bytes(&head, body.bytes, body.length);
    free(body.bytes);
    return head;
}

static bool read_at(int file, void *bytes, size_t length, uint64_t offset, struct keeper_why *why)
{
    const ssize_t got = pread(file, bytes, length, (off_t)offset);
    if (got < 0)
        return explain(why, "%s", strerror(errno));
    return (size_t)got == length ||
           explain(why, "it is cut off after %" PRIu64 " bytes", offset + (uint64_t)got);
}

static bool parse_index(struct field_reader reader, struct checkpoint_index *index)
{
    index->were_stopped = take_u8(&reader);
    const uint32_t count = take_u32(&reader);
    if (count == 0 || count > MOST_CHECKPOINTED_JOBS)
        return false;
    index->count = count;
    index->entries = allocate(count, sizeof *index->entries);
    for (struct checkpoint_entry *entry = index->entries; entry < index->entries + count; entry++) {
        take_text_into(&reader, entry->record.id, sizeof entry->record.id);
        take_node(&reader, entry->record.home);
        take_node(&reader, entry->record.node);
        take_text_into(&reader, entry->record.command, sizeof entry->record.command);
        make_printable(entry->record.command);
        entry->length = take_u64(&reader);
        entry->checksum = take_u32(&reader);
        reader.is_bad |= !is_job_id(entry->record.id);
    }
    return !reader.is_bad;
}

static bool check_length(const struct checkpoint_index *index, uint64_t left,
                         struct keeper_why *why)
{
    for (size_t i = 0; i < index->count; i++) {
        if (index->entries[i].length > left)
            return explain(why, "it is cut off in the image of job %s",
                           index->entries[i].record.id);
        left -= index->entries[i].length;
    }
    return left == 0 ||
           explain(why, "it has %s after its last image", say_count(left, "byte", "bytes").text);
}

bool checkpoint_read_index(int file, struct checkpoint_index *index, uint64_t *start,
                           struct keeper_why *why)
{
    *index = (struct checkpoint_index){0};
    struct stat status;
    if (fstat(file, &status) || !S_ISREG(status.st_mode))
        return explain(why, "it is no regular file");
    uint8_t lead[LEAD_BYTES];
    if (!read_at(file, lead, MAGIC_BYTES, 0, why) || memcmp(lead, MAGIC, MAGIC_BYTES) != 0)
        return explain(why, "it is no checkpoint");
    if (!read_at(file, lead, sizeof lead, 0, why))
        return false;
    struct field_reader reader = {.bytes = lead + MAGIC_BYTES, .left = sizeof lead - MAGIC_BYTES};
    const uint32_t version = take_u32(&reader);
    const uint32_t checksum = take_u32(&reader);
    const uint32_t length = take_u32(&reader);
    if (version != VERSION)
        return explain(why, "it is of version %u, and this anyverbs reads version %u", version,
                       VERSION);
    if (length > LONGEST_INDEX)
        return explain(why, "its index is damaged");
    uint8_t *const body = allocate(length + 1, 1);
    const bool is_sound =
        read_at(file, body, length, sizeof lead, why) &&
        (((uint32_t)crc32_z(0, body, length) == checksum &&
          parse_index((struct field_reader){.bytes = body, .left = length}, index)) ||
         explain(why, "its index is damaged"));
    free(body);
    *start = sizeof lead + length;
    return is_sound && check_length(index, (uint64_t)status.st_size - *start, why);
}

bool checkpoint_check_images(int file, const struct checkpoint_index *index, uint64_t start,
                             struct keeper_why *why)
{
    uint8_t *const chunk = allocate(CHUNK_BYTES, 1);
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < index->count; i++) {
        const struct checkpoint_entry *const entry = &index->entries[i];
        uint32_t checksum = 0;
        for (const uint64_t end = start + entry->length; is_sound && start < end;) {
            const size_t length = end - start < CHUNK_BYTES ? end - start : CHUNK_BYTES;
            is_sound = read_at(file, chunk, length, start, why);
            checksum = (uint32_t)crc32_z(checksum, chunk, length);
            start += length;
        }
        if (is_sound && checksum != entry->checksum)
            is_sound = explain(why, "the image of job %s is damaged", entry->record.id);
    }
    free(chunk);
    return is_sound;
}

int checkpoint_write_head(int file, const struct checkpoint_index *index)
{
    struct field_writer head = checkpoint_head(index);
    const int error =
        lseek(file, 0, SEEK_SET) < 0 ? -errno : av_write_quietly(file, head.bytes, head.length);
    free(head.bytes);
    return error;
}

int checkpoint_wrap_image(int file, const struct job_record *record, int image)
{
    struct checkpoint_entry entry = {.record = *record};
    const struct checkpoint_index index = {.were_stopped = true, .count = 1, .entries = &entry};
    uint8_t *const chunk = allocate(CHUNK_BYTES, 1);
    int error = checkpoint_write_head(file, &index);
    for (ssize_t got = 0; !error && (got = read(image, chunk, CHUNK_BYTES)) != 0;) {
        error = got < 0 ? -errno : av_write_quietly(file, chunk, (size_t)got);
        if (!error) {
            entry.length += (size_t)got;
            entry.checksum = (uint32_t)crc32_z(entry.checksum, chunk, (size_t)got);
        }
    }
    free(chunk);
    return error ? error : checkpoint_write_head(file, &index);
}

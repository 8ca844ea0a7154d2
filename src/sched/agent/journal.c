/* After its first line, the file has an entry for each change: a digest, and then, as one field,
 * the key, whether it is kept, and the value. Zeroes follow, written ahead so that a sync need not
 * touch the file's size. */
#include "sched/agent/journal.h"

#include "core/system.h"
#include "sched/agent/catalog.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const char first_line[] = "anyverbs journal 1\n";

enum {
    ZEROES_AHEAD = 256 << 10,
    MOST_WASTE = 4 << 20, /* beyond the size of what is kept */
};

struct entry {
    char key[JOURNAL_KEY_SIZE];
    size_t length;
    uint8_t value[];
};

struct journal {
    char *path;
    int fd;
    size_t end, size;
    size_t rewrite_at;
    bool is_dirty;
    struct catalog entries;
};

/* With no value, the key is erased. */
static void remember(struct journal *journal, const char *key, const struct field_reader *value)
{
    struct entry *old = catalog_find(&journal->entries, key);
    struct entry *entry = value ? allocate(1, sizeof *entry + value->left) : NULL;
    if (entry) {
        snprintf(entry->key, sizeof entry->key, "%s", key);
        entry->length = value->left;
        if (value->left)
            memcpy(entry->value, value->bytes, value->left);
    }
    if (old)
        catalog_drop(&journal->entries, old);
    if (entry)
        catalog_add(&journal->entries, entry);
}

static void put_entry(struct field_writer *file, const char *key, const struct field_reader *value)
{
    struct field_writer entry = {0};
    put_text(&entry, key);
    put_u8(&entry, value != NULL);
    if (value)
        put_raw(&entry, value->bytes, value->left);
    put_u64(file, digest_of(entry.bytes, entry.length));
    put_bytes(file, entry.bytes, entry.length);
    free(entry.bytes);
}

static bool replay_entry(struct journal *journal, struct field_reader *file)
{
    const uint64_t digest = take_u64(file);
    struct field_reader entry = {0};
    entry.bytes = take_bytes(file, &entry.left);
    if (file->is_bad || digest != digest_of(entry.bytes, entry.left))
        return false;
    const char *key = take_text(&entry, JOURNAL_KEY_SIZE);
    const bool is_kept = take_u8(&entry);
    if (!entry.is_bad)
        remember(journal, key, is_kept ? &entry : NULL);
    return !entry.is_bad;
}

static void keep_if_damaged(const struct journal *journal, struct field_reader rest, size_t size)
{
    const size_t offset = size - rest.left;
    while (rest.left && *rest.bytes == 0)
        take_u8(&rest);
    if (!rest.left)
        return;
    char *copy = format_text("%s.damaged", journal->path);
    unlink(copy);
    remark("%s is cut off or damaged at byte %zu, and what follows is left out; %s: %s",
           journal->path, offset, copy,
           link(journal->path, copy) == 0 ? "the file as it was" : strerror(errno));
    free(copy);
}

static int replay(struct journal *journal, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    const size_t size = (size_t)status.st_size;
    const size_t start = strlen(first_line);
    if (size < start)
        return -EPROTO;
    uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    const bool is_ours = memcmp(bytes, first_line, start) == 0;
    if (is_ours) {
        struct field_reader rest = {bytes + start, size - start, false};
        for (struct field_reader next = rest; replay_entry(journal, &next);)
            rest = next;
        keep_if_damaged(journal, rest, size);
    }
    munmap(bytes, size);
    return is_ours ? 0 : -EPROTO;
}

static int write_at(int fd, size_t offset, const void *bytes, size_t length)
{
    return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? -errno : av_write_quietly(fd, bytes, length);
}

static int make_room(struct journal *journal, size_t length)
{
    if (journal->end + length <= journal->size)
        return 0;
    const size_t more = journal->end + length + ZEROES_AHEAD - journal->size;
    void *zeroes = allocate(1, more);
    const int error = write_at(journal->fd, journal->size, zeroes, more);
    free(zeroes);
    if (!error)
        journal->size += more;
    return error;
}

static void sync_folder_of(const char *path)
{
    char *copy = format_text("%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    av_close(&folder);
    free(copy);
}

/* Replaces the file by one that has only what is kept. */
static int rewrite(struct journal *journal)
{
    struct field_writer file = {0};
    put_raw(&file, first_line, strlen(first_line));
    for (size_t i = 0; i < journal->entries.count; i++) {
        const struct entry *entry = journal->entries.items[i];
        put_entry(&file, entry->key, &(struct field_reader){entry->value, entry->length, false});
    }
    char *draft = format_text("%s.new", journal->path);
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int error = fd < 0 ? -errno : av_write_quietly(fd, file.bytes, file.length);
    if (!error && (fsync(fd) < 0 || rename(draft, journal->path) < 0))
        error = -errno;
    if (error) {
        unlink(draft);
        av_close(&fd);
    } else {
        sync_folder_of(journal->path);
        av_close(&journal->fd);
        journal->fd = fd;
        journal->end = journal->size = file.length;
        journal->is_dirty = false;
    }
    journal->rewrite_at = journal->end + file.length + MOST_WASTE;
    free(draft);
    free(file.bytes);
    return error;
}

struct journal *journal_open(const char *path, char *why, size_t why_size)
{
    struct journal *journal = allocate(1, sizeof *journal);
    journal->path = format_text("%s", path);
    journal->fd = -1;
    int old = open(path, O_RDONLY | O_CLOEXEC);
    int error = old >= 0 ? replay(journal, old) : errno == ENOENT ? 0 : -errno;
    av_close(&old);
    if (!error)
        error = rewrite(journal);
    if (!error)
        return journal;
    snprintf(why, why_size, "%s: %s", path,
             error == -EPROTO ? "it is no journal of this release" : strerror(-error));
    journal_close(journal);
    return NULL;
}

void journal_close(struct journal *journal)
{
    av_close(&journal->fd);
    catalog_free(&journal->entries);
    free(journal->path);
    free(journal);
}

static int change(struct journal *journal, const char *key, const struct field_reader *value)
{
    if (strlen(key) >= JOURNAL_KEY_SIZE || (value && value->left > JOURNAL_LONGEST_VALUE))
        return -E2BIG;
    if (journal->end > journal->rewrite_at)
        rewrite(journal); /* or else the old file serves on */
    struct field_writer entry = {0};
    put_entry(&entry, key, value);
    int error = make_room(journal, entry.length);
    if (!error)
        error = write_at(journal->fd, journal->end, entry.bytes, entry.length);
    if (!error) {
        journal->end += entry.length;
        journal->is_dirty = true;
        remember(journal, key, value);
    }
    free(entry.bytes);
    return error;
}

int journal_put(struct journal *journal, const char *key, const struct field_writer *value)
{
    return change(journal, key, &(struct field_reader){value->bytes, value->length, false});
}

int journal_erase(struct journal *journal, const char *key)
{
    return catalog_find(&journal->entries, key) ? change(journal, key, NULL) : 0;
}

int journal_sync(struct journal *journal)
{
    if (journal->is_dirty && fdatasync(journal->fd) < 0)
        return -errno;
    journal->is_dirty = false;
    return 0;
}

struct field_reader journal_get(const struct journal *journal, const char *key)
{
    const struct entry *entry = catalog_find(&journal->entries, key);
    return entry ? (struct field_reader){entry->value, entry->length, false}
                 : (struct field_reader){.is_bad = true};
}

void journal_each(struct journal *journal, const char *prefix,
                  void (*visit)(void *context, const char *key, struct field_reader *value),
                  void *context)
{
    const struct catalog *entries = &journal->entries;
    for (size_t i = catalog_place(entries, prefix);
         i < entries->count && strncmp(entries->items[i], prefix, strlen(prefix)) == 0;) {
        char key[JOURNAL_KEY_SIZE];
        memcpy(key, entries->items[i], sizeof key);
        struct field_reader value = journal_get(journal, key);
        visit(context, key, &value);
        i = catalog_place(entries, key) + (catalog_find(entries, key) != NULL);
    }
}

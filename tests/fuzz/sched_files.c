/* An agent's journal with the records in it, and checkpoint files. */
#include "playpen.h"

#include "sched/agent/catalog.h"
#include "sched/agent/journal.h"
#include "sched/moves/checkpoint_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MOST_JOBS = 4,
    IMAGE_BYTES = 16,
};

/* The linker sends the journal's calls to this, since a disk would set the pace. */
int __wrap_fsync(int fd);

int __wrap_fsync(int fd)
{
    (void)fd;
    return 0;
}

static void draw_text(char *text, size_t size, const char *usual)
{
    static const char *const words[] = {"a-1", "10.0.0.1", "fd00::1", "[", "]:", "\x1b", "/", NULL};
    const size_t length = (size_t)snprintf(text, size, "%s", usual);
    if (input_rarely())
        input_text(text, input_below(length), size, words);
}

static struct job_record draw_record(void)
{
    struct job_record record = {.epoch = input_byte(), .state = input_below(JOB_STATE_COUNT + 1)};
    draw_text(record.id, sizeof record.id, "abc-1");
    draw_text(record.home, sizeof record.home, "10.0.0.1");
    draw_text(record.node, sizeof record.node, "[fd00::2]:7500");
    draw_text(record.command, sizeof record.command, "sleep 1");
    return record;
}

/* Its digest is right whatever has become of the rest. */
static void put_entry(struct field_writer *file)
{
    static const char *const keys[] = {"job/a", "job/b", "job/", "member/a"};
    char key[2 * JOURNAL_KEY_SIZE];
    draw_text(key, sizeof key, ONE_OF(keys));
    const struct job_record record = draw_record();
    struct field_writer entry = {0};
    put_text(&entry, key);
    put_u8(&entry, !input_rarely());
    put_record(&entry, &record);
    entry.length = input_garble(entry.bytes, entry.length);
    put_u64(file, digest_of(entry.bytes, entry.length));
    put_bytes(file, entry.bytes, entry.length);
    free(entry.bytes);
}

static void read_record(void *digest, const char *key, struct field_reader *value)
{
    const struct field_reader whole = *value;
    *(uint64_t *)digest += digest_of(key, strlen(key)) * digest_of(whole.bytes, whole.left);
    struct job_record record;
    take_record(value, &record);
    target_reached(value->is_bad ? "bad record" : "record");
    if (value->is_bad)
        return;
    EXPECT(job_state_name(record.state) && !strchr(record.id, '/'));
    struct field_writer again = {0};
    put_record(&again, &record);
    EXPECT(again.length == whole.left - value->left);
    EXPECT(memcmp(again.bytes, whole.bytes, again.length) == 0);
    free(again.bytes);
}

/* The first opening writes the file anew. */
static void open_journal_twice(char **words)
{
    (void)words;
    uint64_t digests[2] = {0};
    for (size_t i = 0; i < COUNT_OF(digests); i++) {
        char why[256];
        struct journal *journal = journal_open("a", why, sizeof why);
        if (!journal) {
            EXPECT(i == 0);
            expect_one_line(why, strlen(why));
            return;
        }
        journal_each(journal, "", read_record, &digests[i]);
        journal_close(journal);
    }
    EXPECT(digests[0] == digests[1]);
    if (unlink("a.damaged") == 0)
        target_reached("damaged journal");
}

static void try_journal(void)
{
    static const char first_line[] = "anyverbs journal 1\n";
    struct field_writer file = {0};
    put_raw(&file, first_line, strlen(first_line));
    for (unsigned left = input_below(2 * MOST_JOBS); left > 0; left--)
        put_entry(&file);
    if (input_either())
        put_u64(&file, 0);
    playpen_write("a", file.bytes, input_garble(file.bytes, file.length));
    free(file.bytes);
    EXPECT(playpen_call(open_journal_twice, NULL) == PLAYPEN_RETURNED);
}

/* The index is spoilt before its checksum is taken, or after. */
static void draw_checkpoint(void)
{
    static const uint8_t image[IMAGE_BYTES] = "an image";
    const size_t checksum_at = strlen("anyverbs checkpoint\n") + sizeof(uint32_t);
    const size_t index_at = checksum_at + 2 * sizeof(uint32_t);
    struct checkpoint_entry entries[MOST_JOBS];
    const struct checkpoint_index index = {input_either(), 1 + input_below(MOST_JOBS), entries};
    for (size_t i = 0; i < index.count; i++)
        entries[i] =
            (struct checkpoint_entry){draw_record(), input_near(sizeof image),
                                      (uint32_t)input_near(crc32_z(0, image, sizeof image))};
    struct field_writer file = checkpoint_head(&index);
    const size_t end = file.length;
    input_garble(file.bytes + index_at, end - index_at);
    file.length = checksum_at;
    put_u32(&file, (uint32_t)crc32_z(0, file.bytes + index_at, end - index_at));
    file.length = end;
    for (size_t i = 0; i < index.count; i++)
        put_raw(&file, image, sizeof image);
    playpen_write("b", file.bytes, input_garble(file.bytes, file.length));
    free(file.bytes);
}

static void try_checkpoint(void)
{
    draw_checkpoint();
    const int file = open("b", O_RDONLY | O_CLOEXEC);
    struct checkpoint_index index;
    struct keeper_why why;
    uint64_t start = 0;
    const bool has_index = checkpoint_read_index(file, &index, &start, &why);
    if (has_index && checkpoint_check_images(file, &index, start, &why)) {
        for (size_t i = 0; i < index.count; i++)
            EXPECT(is_job_id(index.entries[i].record.id) &&
                   !strchr(index.entries[i].record.command, '\x1b'));
        target_reached("checkpoint");
    } else {
        expect_one_line(why.text, strlen(why.text));
        target_reached(has_index ? "damaged image" : "damaged index");
    }
    free(index.entries);
    EXPECT(close(file) == 0);
}

static void run_input(void)
{
    playpen_visit(input_either() ? try_journal : try_checkpoint);
}

const struct target target = {
    .prepare = playpen_prepare,
    .run = run_input,
    .milestones = (const char *const[]){"record", "bad record", "damaged journal", "checkpoint",
                                        "damaged index", "damaged image", NULL},
};

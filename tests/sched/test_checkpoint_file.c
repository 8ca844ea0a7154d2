/* The framing of checkpoint files: version 1 stays readable, and all damage is refused. */
#include "sched/moves/checkpoint_file.h"
#include "support/check.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* As released. Never change it. */
static const char version_1[] =
    "anyverbs checkpoint\12\0\0\0\1JWm\354\0\0\0\202\1\0\0\0\2\0\0\0\6job-1\0\0\0\0\01110."
    "0.0.2\0\0\0\0\01110.0.0.2\0\0\0\0\10sleep 9\0\0\0\0\0\0\0\0\11}\217}d\0\0\0\6job-2\0\0"
    "\0\0\01110.0.0.2\0\0\0\0\15[fd77::3]:80\0\0\0\0\11./solver\0\0\0\0\0\0\0\0\20\244-#mo"
    "ne imagethe second image";

enum {
    LENGTH = sizeof version_1 - 1,
    VERSION_BYTE = 23,
};

static struct checkpoint_index found;
static uint64_t start;
static struct keeper_why why;

static bool is_taken(const char *bytes, size_t length)
{
    const int file = CHECK_SYS(memfd_create("checkpoint", 0));
    CHECK_EQ(write(file, bytes, length), length);
    free(found.entries);
    why.text[0] = '\0';
    const bool is_sound = checkpoint_read_index(file, &found, &start, &why) &&
                          checkpoint_check_images(file, &found, start, &why);
    CHECK(is_sound || why.text[0]);
    close(file);
    return is_sound;
}

static void test_version_1(void)
{
    CHECK(is_taken(version_1, LENGTH));
    CHECK(found.were_stopped && found.count == 2);
    CHECK(strcmp(found.entries[1].record.id, "job-2") == 0);
    CHECK(strcmp(found.entries[1].record.node, "[fd77::3]:80") == 0);
    CHECK(strcmp(version_1 + start + found.entries[0].length, "the second image") == 0);
    const struct field_writer head = checkpoint_head(&found);
    CHECK(head.length == start && memcmp(head.bytes, version_1, start) == 0);
    free(head.bytes);
}

static void test_damage(void)
{
    char copy[sizeof version_1];
    for (size_t i = 0; i < LENGTH; i++) {
        test_note("byte %zu", i);
        CHECK(!is_taken(version_1, i));
        CHECK(strstr(why.text, i < 20 ? "no checkpoint" : "cut off"));
        memcpy(copy, version_1, sizeof copy);
        copy[i] ^= 3;
        CHECK(!is_taken(copy, LENGTH));
        CHECK(i != VERSION_BYTE || strstr(why.text, "version 2"));
    }
    CHECK(!is_taken(version_1, LENGTH + 1) && strstr(why.text, "after its last image"));
}

int main(void)
{
    test_version_1();
    test_damage();
    free(found.entries);
    return 0;
}

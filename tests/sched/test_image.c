/* The image's format: what is written is read, and nothing else is. */
#include "jobs.h"
#include "sched/keeper/image.h"
#include "sched/mesh/fields.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    LABEL = 1,
    FILE_NAME,
    DATA,
    END
};

static int open_new_folder(void)
{
    const struct job place = new_job();
    CHECK_SYS(mkdir(place.folder, 0700));
    return CHECK_SYS(open(place.folder, O_RDONLY | O_DIRECTORY));
}

static int file_with(const void *bytes, size_t length)
{
    const int fd = CHECK_SYS(memfd_create("image", 0));
    CHECK_EQ(pwrite(fd, bytes, length, 0), length);
    return fd;
}

static int unpack(const void *bytes, size_t length)
{
    char *label = NULL;
    const int image = file_with(bytes, length);
    const int folder = open_new_folder();
    const int error = image_read(image, 1, folder, &label, &why);
    CHECK_EQ(label == NULL, error != 0);
    free(label);
    CHECK_SYS(close(folder));
    CHECK_SYS(close(image));
    return error;
}

/* From docs/keeper.md, and not with the writer. */
struct handmade {
    struct field_writer out;
    uLong checksum;
};

static struct handmade begin(uint32_t version)
{
    struct handmade image = {0};
    put_raw(&image.out, "AVIMAGE\n", 8);
    put_u32(&image.out, version);
    image.checksum = crc32_z(0, image.out.bytes, image.out.length);
    return image;
}

static void add(struct handmade *image, uint32_t kind, const char *text)
{
    const size_t start = image->out.length;
    put_u32(&image->out, kind);
    put_bytes(&image->out, text, strlen(text));
    image->checksum = crc32_z(image->checksum, image->out.bytes + start, image->out.length - start);
    put_u32(&image->out, (uint32_t)image->checksum);
}

static struct field_writer with_files(uint32_t version, const char *first, const char *second)
{
    struct handmade image = begin(version);
    add(&image, LABEL, "label");
    if (first)
        add(&image, FILE_NAME, first);
    add(&image, DATA, "some");
    add(&image, DATA, "more");
    add(&image, FILE_NAME, second);
    add(&image, END, "");
    return image.out;
}

static void expect_refusal(struct field_writer image, int error, const char *words)
{
    CHECK_EQ(unpack(image.bytes, image.length), -error);
    CHECK_SAYS(why.text, words);
    free(image.bytes);
}

static void bad_images_are_refused(void)
{
    struct field_writer good = with_files(1, "a", "b");
    CHECK_DONE(unpack(good.bytes, good.length));
    for (size_t at = 0; at < good.length; at++) {
        test_note("byte %zu", at);
        CHECK_EQ(unpack(good.bytes, at), -EBADMSG);
        CHECK_SAYS(why.text, "cut off");
        good.bytes[at] ^= 1 << at % 8;
        CHECK_EQ(unpack(good.bytes, good.length), at >= 8 && at < 12 ? -EPROTONOSUPPORT : -EBADMSG);
        good.bytes[at] ^= 1 << at % 8;
    }
    /* A whole chunk is missing. */
    uint8_t *chunk = (uint8_t *)memmem(good.bytes, good.length, "some", 4) - 8;
    good.length -= 16;
    memmove(chunk, chunk + 16, good.length - (size_t)(chunk - good.bytes));
    expect_refusal(good, EBADMSG, "checksum");

    expect_refusal(with_files(2, "a", "b"), EPROTONOSUPPORT, "version 2");
    expect_refusal(with_files(1, "a", "a"), EBADMSG, "twice");
    expect_refusal(with_files(1, NULL, "b"), EBADMSG, "out of place");
    const char *const names[] = {"", "..", "../escaped", "sub/file", ".hidden", "\033[2J"};
    for (size_t i = 0; i < TEST_COUNT(names); i++)
        expect_refusal(with_files(1, names[i], "b"), EBADMSG, "unsafe name");
    CHECK(!strchr(why.text, '\033'));
}

static const char *const file_names[] = {"empty", "pages-1.img"};

static int fill_folder(void)
{
    static uint64_t words[300001];
    uint64_t seed = 9;
    const int folder = open_new_folder();
    for (size_t i = 0; i < TEST_COUNT(words); i++)
        words[i] = test_random(&seed);
    for (size_t i = 0; i < TEST_COUNT(file_names); i++) {
        const int file = CHECK_SYS(openat(folder, file_names[i], O_WRONLY | O_CREAT, 0600));
        CHECK_EQ(write(file, words, i * sizeof words), i * sizeof words);
        CHECK_SYS(close(file));
    }
    return folder;
}

static int pack(int fd, int folder, const char *label, uint32_t seconds)
{
    struct image_writer writer;
    image_writer_open(&writer, fd, seconds);
    int error = image_write_body(&writer, label, folder, &why);
    if (!error)
        error = image_write_end(&writer, &why);
    image_writer_close(&writer);
    return error;
}

static void expect_copy(int fd, int original, const char *wanted_label)
{
    char *label;
    const int folder = open_new_folder();
    CHECK_DONE(image_read(fd, 600, folder, &label, &why));
    CHECK_EQ(strcmp(label, wanted_label), 0);
    free(label);
    for (size_t i = 0; i < TEST_COUNT(file_names); i++) {
        size_t lengths[2];
        char *wanted = keeper_read_file(original, file_names[i], &lengths[0]);
        char *found = keeper_read_file(folder, file_names[i], &lengths[1]);
        CHECK(found && lengths[0] == lengths[1] && memcmp(wanted, found, lengths[0]) == 0);
        free(wanted);
        free(found);
    }
    CHECK_SYS(close(folder));
}

static void two_images_follow_each_other(int folder, int in, int out, bool is_file)
{
    int status;
    const pid_t writer = CHECK_SYS(fork());
    if (writer == 0)
        _exit(pack(out, folder, "first", 600) || pack(out, folder, "", 600));
    if (is_file) {
        CHECK_SYS(waitid(P_PID, writer, &(siginfo_t){0}, WEXITED | WNOWAIT));
        CHECK_SYS(lseek(in, 0, SEEK_SET));
    }
    expect_copy(in, folder, "first");
    expect_copy(in, folder, "");
    CHECK_SYS(waitpid(writer, &status, 0));
    CHECK_EQ(status, 0);
}

int main(void)
{
    int pipe_ends[2];
    int socket_ends[2];
    open_scratch();
    bad_images_are_refused();
    const int folder = fill_folder();
    const int file = file_with("", 0);
    CHECK_SYS(pipe(pipe_ends));
    CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends));
    two_images_follow_each_other(folder, file, file, true);
    two_images_follow_each_other(folder, pipe_ends[0], pipe_ends[1], false);
    two_images_follow_each_other(folder, socket_ends[0], socket_ends[1], false);

    /* Neither end waits for ever. */
    char *label;
    CHECK_EQ(image_read(pipe_ends[0], 0, folder, &label, &why), -ETIMEDOUT);
    CHECK_EQ(pack(pipe_ends[1], folder, "", 0), -ETIMEDOUT);
    CHECK_EQ(pack(socket_ends[1], folder, "", 0), -ETIMEDOUT);
    return keeper_remove_tree(AT_FDCWD, scratch);
}

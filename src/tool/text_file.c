#include "tool/text_file.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"
#include "util/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_ROOM = 4096
};

static const char utf8_mark[] = "\xef\xbb\xbf";

void die_at(struct file_line line, const char *format, ...)
{
    char cause[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    make_printable(cause);
    die(EXIT_OWN_ERROR, "%s:%zu: %s", line.file, line.number, cause);
}

static struct file_line line_of(const struct text_file *file, const char *place)
{
    struct file_line line = {file->name, 1};
    for (const char *next = file->text; next < place; next++)
        line.number += *next == '\n';
    return line;
}

static void limit_size(const struct text_file *file, uint64_t size)
{
    if (size > MOST_TEXT_BYTES)
        die(EXIT_OWN_ERROR, "%s is larger than the limit of %s", file->name,
            say_bytes(MOST_TEXT_BYTES).text);
}

/* Returns the length, and leaves room for a byte more. */
static size_t read_bytes(struct text_file *file, int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0)
        limit_size(file, (uint64_t)status.st_size);
    size_t length = 0;
    for (size_t room = 0;;) {
        if (length == room) {
            room = room < MOST_TEXT_BYTES ? (room > 0 ? 2 * room : FIRST_ROOM) : room + 1;
            char *larger = realloc(file->text, room);
            if (!larger)
                die(EXIT_OWN_ERROR, "out of memory");
            file->text = larger;
        }
        const ssize_t count = read(fd, file->text + length, room - length);
        if (count == 0)
            return length;
        if (count < 0)
            die(EXIT_OWN_ERROR, "can't read %s: %s", file->name, strerror(errno));
        length += (size_t)count;
        limit_size(file, length);
    }
}

static size_t decode_utf16(struct text_file *file, size_t length)
{
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)decoder == -1)
        die(EXIT_OWN_ERROR, "this system can't read UTF-16; save %s as UTF-8", file->name);
    size_t room = length / 2 * 3;
    char *decoded = allocate(room + 1, 1);
    char *from = file->text;
    char *to = decoded;
    const bool is_whole = iconv(decoder, &from, &length, &to, &room) != (size_t)-1;
    iconv_close(decoder);
    free(file->text);
    file->text = decoded;
    if (!is_whole)
        die_at(line_of(file, to), "the UTF-16 is cut off or damaged here");
    return (size_t)(to - decoded);
}

static void unify_line_ends(char *text)
{
    char *kept = strchr(text, '\r');
    if (!kept)
        return;
    for (const char *next = kept; *next != '\0'; next++) {
        if (*next != '\r')
            *kept++ = *next;
        else if (next[1] != '\n')
            *kept++ = '\n';
    }
    *kept = '\0';
}

struct text_file text_file_read(const char *path)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    struct text_file file = {.name = is_stdin ? "stdin" : path};
    const int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        die(EXIT_OWN_ERROR, "can't read %s: %s", path, strerror(errno));
    size_t length = read_bytes(&file, fd);
    if (!is_stdin)
        close(fd);

    if (length >= 2 &&
        (memcmp(file.text, "\xff\xfe", 2) == 0 || memcmp(file.text, "\xfe\xff", 2) == 0))
        length = decode_utf16(&file, length);
    file.text[length] = '\0';
    const char *zero = memchr(file.text, '\0', length);
    if (zero)
        die_at(line_of(&file, zero), "a zero byte, so this is not text; save the file as UTF-8");
    if (strncmp(file.text, utf8_mark, strlen(utf8_mark)) == 0)
        memmove(file.text, file.text + strlen(utf8_mark), length + 1 - strlen(utf8_mark));
    unify_line_ends(file.text);
    return file;
}

bool is_unicode_space(const char *text)
{
    const size_t length = av_utf8_length(text);
    const uint32_t code = length > 1 ? decode_utf8(text, length) : 0;
    return code == 0xa0 || (code >= 0x2000 && code <= 0x200b) || code == 0x202f || code == 0x3000 ||
           code == 0xfeff;
}

/* The text shrinks where it lies, since a space may be shorter than what it stands for. */
struct cursor {
    char *kept;
    const char *next;
};

static void keep(struct cursor *cursor, size_t length)
{
    if (cursor->kept != cursor->next)
        memmove(cursor->kept, cursor->next, length);
    cursor->kept += length;
    cursor->next += length;
}

static void blank_until(struct cursor *cursor, const char *end)
{
    while (cursor->next < end) {
        const size_t length = av_utf8_length(cursor->next);
        *cursor->kept++ = *cursor->next == '\n' ? '\n' : ' ';
        cursor->next += length > 0 ? length : 1;
    }
}

/* One that is left open ends with its line. */
static size_t string_length(const char *quote)
{
    const char *next = quote + 1;
    for (; *next != '\0' && *next != '\n' && *next != '"'; next++)
        next += next[0] == '\\' && next[1] != '\0';
    return (size_t)(next - quote) + (*next == '"');
}

static void blank_last_comma(const char *text, char *end)
{
    while (end > text && strchr(" \t\n", end[-1]))
        end--;
    if (end > text && end[-1] == ',')
        end[-1] = ' ';
}

void blank_comments(const struct text_file *file, enum syntax syntax)
{
    const char *stops = syntax == SYNTAX_JSON ? "#/\xc2\xe2\xe3\xef\"]}" : "#/\xc2\xe2\xe3\xef";
    struct cursor cursor = {file->text, file->text};
    for (;;) {
        keep(&cursor, strcspn(cursor.next, stops));
        const char *next = cursor.next;
        if (*next == '\0')
            break;
        if (*next == '#' || strncmp(next, "//", 2) == 0) {
            blank_until(&cursor, strchrnul(next, '\n'));
        } else if (strncmp(next, "/*", 2) == 0) {
            const char *end = next + 2;
            while (*end != '\0' && (end[0] != '*' || end[1] != '/'))
                end++;
            if (*end == '\0')
                die_at(line_of(file, cursor.kept), "the comment that begins here has no */");
            blank_until(&cursor, end + 2);
        } else if (is_unicode_space(next)) {
            blank_until(&cursor, next + 1);
        } else {
            if (*next == ']' || *next == '}')
                blank_last_comma(file->text, cursor.kept);
            keep(&cursor, *next == '"' ? string_length(next) : 1);
        }
    }
    *cursor.kept = '\0';
}

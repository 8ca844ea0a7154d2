#include "place/show/sink.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

static noreturn void fail_to_write(const char *name)
{
    die(EXIT_OWN_ERROR, "can't write %s: %s", name, strerror(errno));
}

struct sink *sink_on(FILE *stream)
{
    struct sink *sink = allocate(1, sizeof *sink);
    sink->stream = stream;
    return sink;
}

struct sink *sink_open(const char *path)
{
    struct sink *sink = sink_on(strcmp(path, "-") == 0 ? stdout : fopen(path, "we"));
    if (!sink->stream)
        fail_to_write(path);
    sink->name = sink->stream == stdout ? "the output" : path;
    return sink;
}

void sink_flush(struct sink *sink)
{
    if (fwrite(sink->buffer, 1, sink->used, sink->stream) < sink->used && sink->name)
        fail_to_write(sink->name);
    sink->used = 0;
}

void sink_close(struct sink *sink)
{
    sink_flush(sink);
    if (sink->name && sink->stream != stdout && fclose(sink->stream) != 0)
        fail_to_write(sink->name);
    free(sink);
}

void sink_digits(struct sink *sink, uint64_t number)
{
    char digits[20];
    char *const end = digits + sizeof digits;
    char *first = end;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    sink_bytes(sink, first, (size_t)(end - first));
}

void sink_json_string(struct sink *sink, const char *before, const char *text)
{
    json_t *string = json_string(text);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    if (!quoted)
        die(EXIT_OWN_ERROR, "out of memory");
    sink_text(sink, before);
    sink_text(sink, quoted);
    free(quoted);
    json_decref(string);
}

void sink_begin_list(struct sink *sink, const char *before)
{
    sink_text(sink, before);
    sink_text(sink, "[");
    sink->separator = "\n";
}

void sink_next_item(struct sink *sink)
{
    sink_text(sink, sink->separator);
    sink->separator = ",\n";
}

#include "blocks.h"

#include "target.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_BLOCKS = 1 << 16
};

static void *blocks[MOST_BLOCKS];
static size_t block_count;
static bool is_listing;

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);
void *__wrap_reallocarray(void *block, size_t count, size_t size);
void __wrap_free(void *block);
__attribute__((format(printf, 1, 2))) char *__wrap_format_text(const char *format, ...);

static void *list_block(void *block)
{
    EXPECT(block && block_count < MOST_BLOCKS);
    if (is_listing)
        blocks[block_count++] = block;
    return block;
}

static void forget_block(const void *block)
{
    for (size_t i = block_count; block && i-- > 0;) {
        if (blocks[i] == block) {
            blocks[i] = blocks[--block_count];
            return;
        }
    }
}

void *__wrap_calloc(size_t count, size_t size)
{
    return list_block(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    forget_block(block);
    return list_block(__real_realloc(block, size));
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    return __wrap_realloc(block, count * size);
}

void __wrap_free(void *block)
{
    forget_block(block);
    __real_free(block);
}

char *__wrap_format_text(const char *format, ...)
{
    char *made = NULL;
    va_list arguments;
    va_start(arguments, format);
    EXPECT(vasprintf(&made, format, arguments) >= 0);
    va_end(arguments);
    return list_block(made);
}

static void *allocate_for_jansson(size_t size)
{
    return __wrap_calloc(1, size);
}

void blocks_begin(void)
{
    json_set_alloc_funcs(allocate_for_jansson, __wrap_free);
    is_listing = true;
}

size_t blocks_end(void)
{
    const size_t left = block_count;
    is_listing = false;
    while (block_count > 0)
        __real_free(blocks[--block_count]);
    return left;
}

/* A key file's text. */
#include "files.h"

#include "playpen.h"
#include "seal/key_text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* As PowerShell writes it. */
static size_t widen(uint8_t *text, size_t length)
{
    const bool is_big_endian = input_either();
    for (size_t i = length + 1; i-- > 0;) {
        const uint8_t low = i > 0 ? text[i - 1] : 0xff;
        text[2 * i + is_big_endian] = low;
        text[2 * i + !is_big_endian] = i > 0 ? 0 : 0xfe;
    }
    return 2 * length + 2;
}

/* From memory of just that size. Leaves the secret in `text`. */
static long extract(char *text, size_t length)
{
    struct av_reason why;
    uint8_t *bytes = malloc(length + !length);
    EXPECT(bytes);
    memcpy(bytes, text, length);
    const long kept = av_key_text_extract(bytes, length, &why);
    EXPECT(kept == -EINVAL || (kept >= AV_SHORTEST_SECRET && (size_t)kept <= length));
    if (kept < 0)
        expect_reason(&why);
    else
        memcpy(text, bytes, (size_t)kept);
    free(bytes);
    return kept;
}

void play_key_file(void)
{
    static const char *const words[] = {"correct horse battery",
                                        "bXkga2V5IGlzIGxvbmc=",
                                        "\r\n",
                                        " ",
                                        "\xef\xbb\xbf",
                                        "\xe2\x82\xac",
                                        "\xc3",
                                        "\t",
                                        "a",
                                        NULL};
    static char text[2 * AV_LARGEST_KEY_FILE];
    size_t length = input_text(text, 0, input_rarely() ? AV_LARGEST_KEY_FILE - 8 : 256, words);
    if (input_below(4) == 3)
        length = widen((uint8_t *)text, length);
    if (extract(text, input_garble(text, length)) > 0)
        target_reached("key");
}

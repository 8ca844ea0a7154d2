/* Messages quote values, files and peers, which may hold line ends and a terminal's escapes. */
#ifndef AV_UTIL_LINE_H
#define AV_UTIL_LINE_H

static inline void av_keep_on_one_line(char *text)
{
    for (; *text != '\0'; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

#endif

#include "option_values.h"

#include "playpen.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define WORDS(...)        \
    (const char *const[]) \
    {                     \
        __VA_ARGS__, NULL \
    }

static const char *const usual_words[] = {
    "auto",    "off",     "4",      "6",     "lo",   "tcp", "rdma", "shared", "per-qp",
    "reverse", "forward", "all",    "none",  "5000", "64K", "1M",   "G",      "KiB",
    "0x",      "30s",     "ms",     "min",   "h",    "0",   "-",    ".",      "a",
    "b",       "d",       "d/stat", "d/new", "%p",   "%%",  "%",    " ",      NULL};

static const struct {
    const char *name;
    const char *const *words;
} special[] = {
    {"log", WORDS("off", "cause", "error", "info", "debug", "info:a", "debug:d/new.%p", ":", "a",
                  "d", "%p", "%%", "%", "-")},
    {"check",
     WORDS("on", "off", "fail", "1", ",no-leaks", ",no-", "no-overlaps", ",", "events", "no")},
    {"inject", WORDS("drop=2%,", "delay=1ms-5ms,", "rate=10MB/s,", "request=5-8:REM_ACCESS_ERR,",
                     "ibv_reg_mr=3+:ENOMEM,", "rnr=1%,", "port-down=500ms,", "fatal,", "seed=7,",
                     "corrupt=", "delay=", "rate=", "seed=", "request=", "ibv_post_send=", "lose=",
                     "port-up=", "0.5", "7", "0x", "%", "ms", "\xc2\xb5s", "min", "Gbit", "kB/s",
                     "-", "+", ".", ":", "IBV_WC_", "now", "off", ",", "=", " ")},
};

const struct anyverbs_option *choose_option(void)
{
    /* Those with a syntax of their own come up more often. */
    const char *name = input_either() ? ONE_OF(special).name : "";
    size_t count = 0;
    for (; anyverbs_option_at(count); count++)
        if (strcmp(anyverbs_option_at(count)->name, name) == 0)
            return anyverbs_option_at(count);
    return anyverbs_option_at(input_below(count));
}

char *option_value(const char *start, const struct anyverbs_option *option)
{
    static const char *const items[] = {
        "corrupt=", "delay=", "rate=", "seed=", "request=", "fatal="};
    char item[128];
    if (strcmp(option->name, "inject") == 0 && input_either()) {
        snprintf(item, sizeof item, "%s%s%" PRIu64, start, ONE_OF(items), input_near(100));
        start = item;
    }
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (strcmp(option->name, special[i].name) == 0)
            return playpen_text(start, special[i].words);
    return playpen_text(start, usual_words);
}

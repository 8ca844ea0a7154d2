/* Files and what is read like them: the hosts file, the key file, the kernel's texts, paths into
 * the view, and the benchmark's command line and control messages. */
#include "files.h"

#include "core/hosts_file.h"
#include "playpen.h"

#include <stdio.h>

enum {
    MOST_LINES = 12,
    LOW_LIDS = 16,
};

static void play_hosts_file(void)
{
    static const char *const words[] = {
        "",          " # comment",  "\r", "\n", "version 1\n", "version", "\xef\xbb\xbf", "0x",
        "192.0.2.7", "2001:db8::7", "::", "7",  " ",           "\t",      "224.0.0.1",    NULL};
    static char text[MOST_LINES * PLAYPEN_TEXT_BYTES];
    size_t length = 0;
    for (unsigned line = 0; line < MOST_LINES && input_below(4) != 0; line++) {
        const size_t end = length + PLAYPEN_TEXT_BYTES - 64;
        if (!input_rarely())
            length +=
                (size_t)snprintf(text + length, 64, input_either() ? "%u 192.0.2.%u" : "%#x\t::%x",
                                 (unsigned)input_near(1 + input_below(LOW_LIDS)), input_byte());
        if (input_below(4) == 3)
            length = input_text(text, length, end, words);
        text[length++] = '\n';
    }
    playpen_write("a", text, length);

    struct av_hosts_table *table;
    struct av_reason why;
    if (av_hosts_table_load("a", &table, &why) != 0) {
        expect_reason(&why);
        return;
    }
    for (unsigned lid = 0; lid <= LOW_LIDS; lid++) {
        const struct av_hosts_entry *entry = av_hosts_find_lid(table, (uint16_t)lid);
        EXPECT(!entry ||
               (entry->lid == lid && av_hosts_find_address(table, &entry->address) == entry));
    }
    av_hosts_table_free(table);
    target_reached("hosts");
}

static void run(void)
{
    static void (*const plays[])(void) = {
        play_hosts_file,    play_maps,       play_routes,    play_route_reply,
        play_thread_status, play_sysfs_file, play_view_path, play_view_path,
        play_bench_options, play_bench_job,  play_key_file,
    };
    playpen_visit(ONE_OF(plays));
}

const struct target target = {
    .prepare = playpen_prepare,
    .run = run,
    .milestones =
        (const char *const[]){"hosts", "key", "mapped", "default route", "next hop", "halted",
                              "our entry", "way out", "bench options", "bench job", NULL},
    .needs_namespaces = true,
};

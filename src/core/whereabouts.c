#include "core/whereabouts.h"

#include "core/absence.h"
#include "core/lanes.h"
#include "core/limits.h"
#include "core/moving.h"
#include "core/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

struct line {
    struct av_location home, place;
};

int av_whereabouts_own(char **text)
{
    size_t length;
    char *written = NULL;
    FILE *stream = open_memstream(&written, &length);
    if (!stream)
        return -ENOMEM;
    av_process_lock();
    for (struct av_lane *lane = av_lanes_next(NULL); lane; lane = av_lanes_next(lane)) {
        const struct av_location *home = &lane->endpoint.home;
        const struct av_location *place = &lane->endpoint.place;
        if (!lane->endpoint.only_forwards)
            (void)fprintf(stream, "%s %u %s %u\n", av_address_format(&home->address).text,
                          home->port, av_address_format(&place->address).text, place->port);
    }
    av_process_unlock();
    const bool has_failed = ferror(stream);
    if (fclose(stream) != 0 || has_failed || !written) {
        free(written);
        return -ENOMEM;
    }
    *text = written;
    return 0;
}

/* Returns what follows it, or NULL. */
static const char *read_location(const char *text, struct av_location *location)
{
    char word[INET6_ADDRSTRLEN] = "";
    struct in_addr ipv4;
    uint64_t port = 0;
    text += strspn(text, " \t");
    const size_t length = strcspn(text, " \t\r\n");
    if (length >= sizeof word)
        return NULL;
    memcpy(word, text, length);
    if (inet_pton(AF_INET, word, &ipv4) == 1)
        location->address = av_address_from_ipv4(ipv4.s_addr);
    else if (inet_pton(AF_INET6, word, location->address.bytes) != 1)
        return NULL;
    text = av_read_number(text + length + strspn(text + length, " \t"), &port);
    location->port = (uint16_t)port;
    return port > 0 && port <= UINT16_MAX ? text : NULL;
}

/* Returns false at the end, where `*text` is empty, and at a bad line. */
static bool read_line(const char **text, struct line *line)
{
    *text += strspn(*text, " \t\r\n");
    const char *rest = read_location(*text, &line->home);
    rest = rest ? read_location(rest, &line->place) : NULL;
    if (!rest || !strchr("\r\n", rest[strspn(rest, " \t")]))
        return false;
    *text = rest;
    return true;
}

static int check(const char *text, struct av_reason *why)
{
    for (struct line line; read_line(&text, &line);)
        continue;
    if (text[0] != '\0')
        return av_fail(why, EINVAL, "'%.*s' is no line of anyverbs_whereabouts",
                       (int)AV_MIN(strcspn(text, "\r\n"), 100), text);
    return 0;
}

int av_whereabouts_expect(const char *text, struct av_reason *why)
{
    const int error = check(text, why);
    if (error)
        return error;
    av_process_lock();
    for (struct line line; read_line(&text, &line);) {
        for (struct av_lane *lane = av_lanes_next(NULL); lane; lane = av_lanes_next(lane)) {
            av_lane_enter(lane);
            av_absence_expect(&lane->endpoint, &line.home, &line.place);
            av_lane_leave(lane);
        }
    }
    av_process_unlock();
    return 0;
}

static bool names_home(const char *text, const struct av_location *home)
{
    for (struct line line; read_line(&text, &line);)
        if (av_location_equal(&line.home, home) && !av_location_equal(&line.place, home))
            return true;
    return false;
}

static int forward(const struct av_node *node, const struct line *line, struct av_reason *why)
{
    const uint32_t slot = (uint32_t)line->home.port - node->settings.port_base;
    if (!av_address_equal(&line->home.address, &node->host.address) ||
        av_location_equal(&line->home, &line->place))
        return 0;
    if (slot >= AV_SHARED_SLOTS + AV_PRIVATE_SLOTS)
        return av_fail(why, EINVAL,
                       "port %u is no slot's; give both processes the same --port-base",
                       line->home.port);
    struct av_lane *lane = av_lanes_next(NULL);
    while (lane && !(lane->endpoint.only_forwards && lane->slot == slot))
        lane = av_lanes_next(lane);
    int error = lane ? 0 : av_lanes_open_forwarder(node, slot, &lane, why);
    if (error == -EADDRINUSE)
        return av_fail(why, EADDRINUSE, "another process has taken port %u", line->home.port);
    if (error)
        return error;
    av_lock(&lane->lock);
    lane->endpoint.place = line->place;
    av_unlock(&lane->lock);
    error = av_daemons_start(lane);
    return error ? av_fail(why, -error, "can't start a thread: %s", av_error_format(-error).text)
                 : 0;
}

/* Returns whether any is left. */
static bool close_others(const char *text)
{
    bool has_any = false;
    for (struct av_lane *lane = av_lanes_next(NULL), *next; lane; lane = next) {
        next = av_lanes_next(lane);
        if (lane->endpoint.only_forwards && !names_home(text, &lane->endpoint.home))
            av_lanes_close_forwarder(lane);
        else
            has_any |= lane->endpoint.only_forwards;
    }
    return has_any;
}

int av_whereabouts_forward(av_backend_chooser *choose, const char *text, struct av_reason *why)
{
    static bool holds_node; /* under the process lock */
    const struct av_node *node;
    int error = check(text, why);
    if (!error)
        error = av_node_acquire(choose, &node, why);
    if (error)
        return error;
    av_process_lock();
    if (av_node_packets(node) || node->has_moved || av_moving_is_paused())
        error = av_fail(why, EOPNOTSUPP,
                        "a process can't forward on the roce backend, or once it has paused");
    const char *rest = text;
    for (struct line line; error != -EOPNOTSUPP && read_line(&rest, &line);) {
        const int outcome = forward(node, &line, why);
        error = outcome ? outcome : error;
    }
    const bool has_any = close_others(text);
    const int releases = 1 + holds_node - has_any;
    holds_node = has_any;
    av_process_unlock();
    for (int i = 0; i < releases; i++)
        av_node_release();
    return error;
}

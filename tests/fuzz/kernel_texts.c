/* What the kernel says in /proc and /sys and over netlink, with the fuzzer in its place. */
#include "files.h"

#include "backend_raw/neighbour.h"
#include "backend_shm/halted.h"
#include "core/default_route.h"
#include "core/mapping.h"
#include "core/system.h"
#include "playpen.h"
#include "verbs/private_abi.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PAGE_BYTES = 4096,
    MOST_AREAS = 8,
};

static bool plays_kernel;
static int netlink_fd = -1;

/* The linker sends the library's calls to these. The file "a" stands for all of /proc. */
int __real_open(const char *path, int flags, mode_t mode);
FILE *__real_fopen(const char *path, const char *mode);
DIR *__real_opendir(const char *path);
int __real_socket(int family, int type, int protocol);
int __wrap_open(const char *path, int flags, mode_t mode);
FILE *__wrap_fopen(const char *path, const char *mode);
DIR *__wrap_opendir(const char *path);
int __wrap_socket(int family, int type, int protocol);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    return __real_open(plays_kernel ? "a" : path, flags, mode);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return __real_fopen(plays_kernel ? "a" : path, mode);
}

DIR *__wrap_opendir(const char *path)
{
    return __real_opendir(plays_kernel ? "." : path);
}

int __wrap_socket(int family, int type, int protocol)
{
    return plays_kernel ? netlink_fd : __real_socket(family, type, protocol);
}

static void write_text(const char *name, const char *const *words)
{
    char text[PLAYPEN_TEXT_BYTES];
    playpen_write(name, text, input_garble(text, input_text(text, 0, sizeof text, words)));
}

/* Area n is page n + 1. While the text is whole, the answer is known. */
void play_maps(void)
{
    static const char *const rights[] = {"rw-p", "rw-s", "r--p", "---p", NULL};
    const uint32_t first = input_below(MOST_AREAS);
    const uint32_t count = 1 + input_below(MOST_AREAS - first);
    const bool writable = input_either();
    char text[MOST_AREAS * 64] = "";
    size_t length = 0;
    bool is_allowed = true;
    for (unsigned area = 0; area <= MOST_AREAS; area++) {
        const char *granted = area < MOST_AREAS ? ONE_OF(rights) : rights[0];
        if (area >= first && area < first + count)
            is_allowed &= granted && granted[0] == 'r' && (granted[1] == 'w' || !writable);
        if (granted)
            length +=
                (size_t)snprintf(text + length, sizeof text - length, "%x-%x %s 0 0:0 0 a-b\n",
                                 (area + 1) * PAGE_BYTES, (area + 2) * PAGE_BYTES, granted);
    }
    const bool is_whole = input_either();
    if (!is_whole)
        input_spoil(text, length);
    playpen_write("a", text, length);
    plays_kernel = true;
    const int verdict = av_mapping_check((first + 1) * PAGE_BYTES, count * PAGE_BYTES, writable);
    plays_kernel = false;
    EXPECT(verdict == 0 || verdict == -EFAULT);
    EXPECT(!is_whole || (verdict == 0) == is_allowed);
    if (verdict == 0)
        target_reached("mapped");
}

void play_routes(void)
{
    static const char *const words[] = {
        "eth0\t00000000\t010200C0\t0003\t0\t0\t100\t00000000\t0\t0\t0\n",
        "0000 00 0000 00 fe80 00000400 00000001 00000000 00000003 eth1\n",
        "Iface\tDestination\n",
        "*",
        "0 ",
        "200 ",
        "\n",
        NULL};
    static const int families[] = {AF_UNSPEC, AF_INET, AF_INET6};
    char name[IF_NAMESIZE] = "";
    write_text("a", words);
    plays_kernel = true;
    av_find_default_route(ONE_OF(families), name);
    plays_kernel = false;
    EXPECT(memchr(name, '\0', sizeof name));
    if (name[0])
        target_reached("default route");
}

void play_route_reply(void)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct {
            struct rtattr header;
            uint32_t value;
        } attributes[140];
    } reply = {.header.nlmsg_type = RTM_NEWROUTE, .route.rtm_type = RTN_UNICAST};
    const uint32_t count = input_below(COUNT_OF(reply.attributes));
    for (uint32_t i = 0; i < count; i++) {
        reply.attributes[i].header = (struct rtattr){(uint16_t)input_near(sizeof *reply.attributes),
                                                     i % 2 ? RTA_GATEWAY : RTA_OIF};
        reply.attributes[i].value = 1;
    }
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0);
    const size_t length = (size_t)((char *)&reply.attributes[count] - (char *)&reply);
    EXPECT(av_send(ends[0], &reply, input_garble(&reply, length)) >= 0);
    const struct av_host host = {.interface_index = 1,
                                 .address = av_address_from_ipv4(htonl(INADDR_LOOPBACK))};
    uint8_t mac[ETH_ALEN];
    netlink_fd = ends[1];
    plays_kernel = true;
    /* With no socket to ask for the hop's MAC address, it ends there. */
    if (av_neighbour_find(-1, &host, &host.address, mac) == -EAGAIN)
        target_reached("next hop");
    plays_kernel = false;
    av_close(&ends[0]);
}

void play_thread_status(void)
{
    static const char *const words[] = {"7 (name) T 1", "7 (a) R) S", "(", ")", " ", "D", NULL};
    static const char *const files[] = {"a", "b", "env"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(files[i]);
    write_text("d/stat", words);
    plays_kernel = true;
    if (av_process_is_halted(getpid()))
        target_reached("halted");
    plays_kernel = false;
}

void play_sysfs_file(void)
{
    static const char *const words[] = {"4: ACTIVE", "\n", "", NULL};
    const size_t size = 1 + input_below(32);
    char *text = malloc(size);
    write_text("a", words);
    const int length = ibv_read_sysfs_file(".", "a", text, size);
    EXPECT(length == -1 || ((size_t)length < size && text[length] == '\0'));
    free(text);
}

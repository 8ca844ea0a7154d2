#include "view/contents.h"

#include "backend_rdma/rdma.h"
#include "core/context.h"
#include "core/counter_store.h"
#include "core/limits.h"
#include "core/system.h"
#include "verbs/backends.h"
#include "verbs/link_rate.h"
#include "verbs/owner.h"
#include "verbs/query.h"
#include "view/next.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    MISC_MAJOR = 10,
    USUAL_CM_MINOR = 124,
    DATA_COUNTER_UNIT = 4,
    PHYSICAL_LINK_UP = 5,
};

#define SHOW(text, ...) snprintf(text, AV_TEXT_BYTES, __VA_ARGS__)

static const char *read_device_name(void)
{
    const struct anyverbs_option *option = av_option_at(0);
    for (size_t next = 1; strcmp(option->name, "device-name") != 0; next++)
        option = av_option_at(next);
    const char *name = secure_getenv(option->variable);
    if (!name || name[0] == '\0')
        return option->default_value;
    struct av_reason why;
    return av_option_check(option->name, name, &why) == 0 ? name : NULL;
}

/* Never 0. */
static uint32_t digest_of(const char *name, size_t length)
{
    uint32_t digest = 0;
    for (size_t i = 0; i < length; i++)
        digest = digest * 33 + (unsigned char)name[i];
    return digest << 1 | 1;
}

static _Atomic uint32_t device_name_digest;

static const char *device_name(void)
{
    const char *name = read_device_name();
    device_name_digest = digest_of(name, name ? strlen(name) : 0);
    return name;
}

static _Atomic bool was_off;

bool av_view_is_off(void)
{
    const bool is_off = av_rdma_is_selected();
    was_off = is_off;
    return is_off;
}

__attribute__((constructor)) static void learn_options(void)
{
    const int saved_errno = errno;
    av_view_is_off();
    device_name();
    errno = saved_errno;
}

bool av_view_was_off(void)
{
    if (device_name_digest == 0)
        learn_options();
    return was_off;
}

bool av_may_be_device_name(const char *name, size_t length)
{
    if (device_name_digest == 0)
        learn_options();
    return digest_of(name, length) == device_name_digest;
}

/* Where the kernel has an rdma_cm too, librdmacm learns its number by netlink and accepts no other.
 */
dev_t av_cm_device_number(void)
{
    char text[32];
    av_read_short_file(AT_FDCWD, "/sys/class/misc/rdma_cm/dev", text, sizeof text);
    const char *colon = strchr(text, ':');
    if (colon)
        return makedev(MISC_MAJOR, (unsigned)strtoul(colon + 1, NULL, 10));
    struct stat node;
    if (av_kernel_stat(AT_FDCWD, "/dev/infiniband/rdma_cm", &node, 0) == 0 && S_ISCHR(node.st_mode))
        return node.st_rdev;
    return makedev(MISC_MAJOR, USUAL_CM_MINOR);
}

/* A node of its own, so that reading takes no lock, and needs no working backend. */
static int describe_node(struct av_node *node)
{
    struct av_reason why;
    *node = (struct av_node){0};
    if (av_settings_read(&node->settings, &why) < 0 ||
        av_host_open(&node->host, &node->settings, &why) < 0)
        return -ENODEV;
    av_host_close(&node->host);
    const struct av_backend *named = av_backend_named(node->settings.backend);
    if (named)
        node->backends = (struct av_backends){{named}, 1};
    return 0;
}

__attribute__((noinline)) static int show_interface(char *text)
{
    struct av_node node;
    const int error = describe_node(&node);
    return error ? error : (int)(stpcpy(text, node.host.interface) - text);
}

static int show_placeholder(char letter, char *text)
{
    if (letter == 'I')
        return show_interface(text);
    if (letter == 'D') {
        const char *name = device_name();
        return name ? (int)(stpcpy(text, name) - text) : -ENODEV;
    }
    const dev_t number = av_cm_device_number();
    return snprintf(text, sizeof "4294967295", "%u", letter == 'M' ? major(number) : minor(number));
}

int av_expand(const char *pattern, char text[AV_TEXT_BYTES])
{
    int length = 0;
    for (; *pattern != '\0'; pattern++) {
        if (*pattern != '%') {
            text[length++] = *pattern;
            continue;
        }
        const int added = show_placeholder(*++pattern, text + length);
        if (added < 0)
            return added;
        length += added;
    }
    text[length] = '\0';
    return length;
}

/* A GUID or a GID: pairs of bytes, between colons. */
static int show_pairs(const void *identifier, size_t size, char *text)
{
    const uint8_t *bytes = identifier;
    int length = 0;
    for (size_t i = 0; i < size; i += 2)
        length += snprintf(text + length, sizeof "ffff:", "%02x%02x%c", bytes[i], bytes[i + 1],
                           i + 2 < size ? ':' : '\n');
    return length;
}

static int show_rate(const struct ibv_port_attr *port, char *text)
{
    const struct av_link_rate rate = av_link_rate_of(port);
    return SHOW(text, "%u%s Gb/sec (%uX %s)\n", rate.tenths_of_gbps / 10,
                rate.tenths_of_gbps % 10 ? ".5" : "", rate.lanes, rate.generation);
}

static int show_port(struct ibv_context *context, enum av_attribute which, char *text)
{
    struct ibv_port_attr port;
    av_verbs_query_port(context, AV_PORT_NUMBER, &port, sizeof port);
    switch (which) {
    case AV_SHOW_CAPABILITIES:
        return SHOW(text, "0x%08x\n", port.port_cap_flags);
    case AV_SHOW_LID:
        return SHOW(text, "0x%x\n", port.lid);
    case AV_SHOW_LID_MASK:
        return SHOW(text, "%u\n", port.lmc);
    case AV_SHOW_LINK_LAYER:
        return SHOW(text, "%s\n",
                    port.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand");
    case AV_SHOW_PHYSICAL_STATE:
        return SHOW(text, "%u: %s\n", port.phys_state,
                    port.phys_state == PHYSICAL_LINK_UP ? "LinkUp" : "Polling");
    case AV_SHOW_SM_LID:
        return SHOW(text, "0x%x\n", port.sm_lid);
    case AV_SHOW_SM_SL:
        return SHOW(text, "%u\n", port.sm_sl);
    case AV_SHOW_STATE:
        return SHOW(text, "%u: %s\n", port.state,
                    port.state == IBV_PORT_ACTIVE ? "ACTIVE" : "DOWN");
    default:
        return show_rate(&port, text);
    }
}

/* Asks the verbs, so that the two can't disagree. */
static int show_attribute(const struct av_node *node, enum av_attribute which, char *text)
{
    struct av_context context = {.verbs.context.device = &av_the_device.verbs, .node = node};
    struct ibv_device_attr_ex extended;
    av_verbs_query_device_ex(&context.verbs.context, NULL, &extended, sizeof extended);
    const struct ibv_device_attr *device = &extended.orig_attr;
    switch (which) {
    case AV_SHOW_FIRMWARE:
        return SHOW(text, "%s\n", device->fw_ver);
    case AV_SHOW_NODE_GUID:
        return show_pairs(&device->node_guid, sizeof device->node_guid, text);
    case AV_SHOW_SYSTEM_GUID:
        return show_pairs(&device->sys_image_guid, sizeof device->sys_image_guid, text);
    case AV_SHOW_GID:
        return show_pairs(node->host.address.bytes, sizeof node->host.address.bytes, text);
    case AV_SHOW_GID_TYPE:
        return SHOW(text, "%s\n", av_node_packets(node) ? "RoCE v2" : "IB/RoCE v1");
    case AV_SHOW_PKEY:
        return SHOW(text, "0x%04x\n", AV_DEFAULT_PKEY);
    default:
        return show_port(&context.verbs.context, which, text);
    }
}

/* Lanes count on while we add up, so a part can seem to be ahead of its total. */
static uint64_t without(uint64_t total, uint64_t part)
{
    return total > part ? total - part : 0;
}

static uint64_t value_of_counter(const struct av_entry *entry, const uint64_t *sums)
{
    switch (entry->which) {
    case AV_COUNT_SENT_WORDS:
        return sums[AV_COUNT_SENT_BYTES] / DATA_COUNTER_UNIT;
    case AV_COUNT_RECEIVED_WORDS:
        return sums[AV_COUNT_RECEIVED_BYTES] / DATA_COUNTER_UNIT;
    case AV_COUNT_UNICAST_SENT:
        return without(sums[AV_COUNT_SENT_PACKETS], sums[AV_COUNT_MULTICAST_SENT]);
    case AV_COUNT_UNICAST_RECEIVED:
        return without(sums[AV_COUNT_RECEIVED_PACKETS], sums[AV_COUNT_MULTICAST_RECEIVED]);
    default:
        return sums[entry->which];
    }
}

__attribute__((noinline)) static int show_from_node(const struct av_entry *entry, char *text)
{
    struct av_node node;
    const int error = describe_node(&node);
    if (error)
        return error;
    if (entry->kind == AV_ATTRIBUTE)
        return show_attribute(&node, entry->which, text);
    const struct av_counters sums = av_counters_sum(&node.host.address);
    return SHOW(text, "%" PRIu64 "\n", value_of_counter(entry, sums.values));
}

int av_entry_contents(const struct av_entry *entry, char text[AV_TEXT_BYTES])
{
    if (entry->text)
        return av_expand(entry->text, text);
    if (entry->kind == AV_ATTRIBUTE || entry->kind == AV_COUNTER)
        return show_from_node(entry, text);
    text[0] = '\0';
    return 0;
}

/* libpcap is loaded only when raw is used. Linking it would bring it, and the dozen
 * libraries behind it, into every process that inherits the preload. */
#include "backend_raw/filter.h"

#include "core/system.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <stdio.h>

enum {
    WHOLE_PACKET = 256 * 1024,
    MOST_INSTRUCTIONS = 64,
    LOOPBACK_INDEX = 1,
};

struct compiler {
    __typeof__(pcap_open_dead) *open_dead;
    __typeof__(pcap_compile) *compile;
    __typeof__(pcap_geterr) *geterr;
    __typeof__(pcap_freecode) *freecode;
    __typeof__(pcap_close) *close;
};

/* It stays loaded: the libraries behind it are
 * not all safe to unload. */
static int load(struct compiler *pcap, struct av_reason *why)
{
    void *library = dlopen(AV_PCAP_SONAME, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        av_fail(why, ELIBACC, "raw needs libpcap; install it (%s)", dlerror());
        return -ELIBACC;
    }
    *(void **)&pcap->open_dead = dlsym(library, "pcap_open_dead");
    *(void **)&pcap->compile = dlsym(library, "pcap_compile");
    *(void **)&pcap->geterr = dlsym(library, "pcap_geterr");
    *(void **)&pcap->freecode = dlsym(library, "pcap_freecode");
    *(void **)&pcap->close = dlsym(library, "pcap_close");
    dlclose(library);
    if (!pcap->open_dead || !pcap->compile || !pcap->geterr || !pcap->freecode || !pcap->close)
        return av_fail(why, ELIBBAD, "%s has no filter compiler", AV_PCAP_SONAME);
    return 0;
}

int av_filter_probe(struct av_reason *why)
{
    struct compiler pcap;
    return load(&pcap, why);
}

static int attach(int fd, struct sock_filter *instructions, size_t count)
{
    const struct sock_fprog program = {.len = (unsigned short)count, .filter = instructions};
    return (int)av_system_result(
        setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program));
}

/* Where a frame arrived is not in its bytes, and libpcap asks that only of live captures. */
static int attach_after_arrival_test(int fd, int interface, const struct bpf_program *compiled)
{
    enum {
        TEST_LENGTH = 6
    };
    struct sock_filter instructions[MOST_INSTRUCTIONS] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_HOST, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_IFINDEX)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)interface, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, LOOPBACK_INDEX, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    if (compiled->bf_len > MOST_INSTRUCTIONS - TEST_LENGTH)
        return -E2BIG;
    memcpy(&instructions[TEST_LENGTH], compiled->bf_insns, compiled->bf_len * sizeof *instructions);
    return attach(fd, instructions, TEST_LENGTH + compiled->bf_len);
}

int av_filter_attach(int fd, const struct av_host *host, uint16_t port, struct av_reason *why)
{
    struct compiler pcap = {0};
    int error = load(&pcap, why);
    if (error)
        return error;
    pcap_t *handle = pcap.open_dead(DLT_EN10MB, WHOLE_PACKET);
    if (!handle)
        return av_fail(why, ENOMEM, "out of memory");

    char expression[128];
    struct bpf_program compiled;
    (void)snprintf(expression, sizeof expression, "ip and udp dst port %u and dst host %s", port,
                   av_address_format(&host->address).text);
    if (pcap.compile(handle, &compiled, expression, 1, PCAP_NETMASK_UNKNOWN) != 0) {
        error = av_fail(why, EINVAL, "libpcap refused \"%s\": %s", expression, pcap.geterr(handle));
    } else {
        error = attach_after_arrival_test(fd, host->interface_index, &compiled);
        if (error)
            av_fail(why, -error, "can't attach a packet filter: %s", strerror(-error));
        pcap.freecode(&compiled);
    }
    pcap.close(handle);
    return error;
}

int av_filter_drop_all(int fd)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    return attach(fd, &drop, 1);
}

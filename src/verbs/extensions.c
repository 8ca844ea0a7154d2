/* The calls of <anyverbs/anyverbs.h>. */
#include "backend_rdma/rdma.h"
#include "backend_rdma/roce_port.h"
#include "cm/moving.h"
#include "core/hosts_file.h"
#include "core/limits.h"
#include "core/process.h"
#include "core/whereabouts.h"
#include "inject/device.h"
#include "inject/plan.h"
#include "seal/key.h"
#include "seal/key_file.h"
#include "verbs/backends.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(AV_REASON_BYTES <= ANYVERBS_REASON_SIZE, "the header promises that any reason fits");

/* The public part, and the texts that it points to. */
struct device_description {
    struct anyverbs_device device;
    struct av_settings settings;
    struct av_host host;
    struct av_address_text address;
    struct av_fingerprint_text fingerprint;
};

struct roce_port {
    struct anyverbs_roce_port port;
    struct av_host host;
};

static int hand_over(int status, const struct av_reason *reason, char *why, size_t why_size)
{
    if (status < 0 && why)
        (void)snprintf(why, why_size, "%s", reason->text);
    return status;
}

static int open_host(struct av_settings *settings, struct av_host *host, struct av_reason *reason)
{
    const int status = av_settings_read(settings, reason);
    return status < 0 ? status : av_host_open(host, settings, reason);
}

int anyverbs_pause(uint32_t seconds, uint32_t flags, char *why, size_t why_size)
{
    struct av_reason reason;
    const int status = flags & ~ANYVERBS_PAUSE_WITH_PEERS
                           ? av_fail(&reason, EINVAL, "flags is %#x, with unknown bits", flags)
                           : av_cm_pause_process(seconds, flags != 0, &reason);
    return hand_over(status, &reason, why, why_size);
}

int anyverbs_resume(const char *interface, const char *backend, char *why, size_t why_size)
{
    struct av_reason reason;
    return hand_over(av_cm_resume_process(av_choose_backends, interface, backend, &reason), &reason,
                     why, why_size);
}

int anyverbs_whereabouts(char **whereabouts)
{
    return whereabouts ? av_whereabouts_own(whereabouts) : -EINVAL;
}

int anyverbs_expect(const char *whereabouts, char *why, size_t why_size)
{
    struct av_reason reason;
    return hand_over(av_whereabouts_expect(whereabouts ? whereabouts : "", &reason), &reason, why,
                     why_size);
}

int anyverbs_forward(const char *whereabouts, char *why, size_t why_size)
{
    struct av_reason reason;
    return hand_over(
        av_whereabouts_forward(av_choose_backends, whereabouts ? whereabouts : "", &reason),
        &reason, why, why_size);
}

const char *anyverbs_version(void)
{
    return ANYVERBS_VERSION;
}

const struct anyverbs_option *anyverbs_option_at(size_t index)
{
    return av_option_at(index);
}

int anyverbs_check_option(const char *name, const char *value, char *why, size_t why_size)
{
    struct av_reason reason;
    return hand_over(av_option_check(name, value, &reason), &reason, why, why_size);
}

int anyverbs_check_environment(char *why, size_t why_size)
{
    struct av_reason reason;
    struct av_settings settings;
    int status = av_settings_check_names(&reason);
    if (status == 0)
        status = av_settings_read(&settings, &reason);
    return hand_over(status, &reason, why, why_size);
}

const char *anyverbs_backend_name(size_t index)
{
    const struct av_backend *backend = av_backend_at(index);
    return backend ? backend->name : NULL;
}

const char *anyverbs_backend_summary(size_t index)
{
    const struct av_backend *backend = av_backend_at(index);
    return backend ? backend->summary : NULL;
}

uint32_t anyverbs_backend_traits(const char *name)
{
    const struct av_backend *backend = av_backend_named(name);
    if (!backend)
        return 0;
    return backend->traits | (backend->packets ? ANYVERBS_BACKEND_USES_UDP : 0);
}

static int choose(const char *name, struct av_backends *chosen, struct av_reason *reason)
{
    struct av_settings settings;
    struct av_host host;
    int status = av_settings_read(&settings, reason);
    if (status < 0)
        return status;
    if (!name)
        name = settings.backend;
    if (av_backend_named(name) == &av_backend_rdma) { /* InfiniBand needs no IP address */
        *chosen = (struct av_backends){{&av_backend_rdma}, 1};
        return av_backend_rdma.probe(NULL, reason);
    }
    status = av_host_open(&host, &settings, reason);
    if (status < 0)
        return status;
    status = av_choose_backends(name, &host, chosen, reason);
    av_host_close(&host);
    return status;
}

const char *anyverbs_selected_backend(size_t index)
{
    struct av_reason reason;
    struct av_backends backends;
    return choose(NULL, &backends, &reason) == 0 && index < backends.count
               ? backends.at[index]->name
               : NULL;
}

int anyverbs_probe_backend(const char *name, const char **chosen, char *why, size_t why_size)
{
    struct av_reason reason;
    struct av_backends backends;
    const int status = choose(name, &backends, &reason);
    if (status == 0 && chosen) {
        const bool skips_first =
            backends.count > 1 && (backends.at[0]->traits & ANYVERBS_BACKEND_IS_LOCAL);
        *chosen = backends.at[skips_first]->name;
    }
    return hand_over(status, &reason, why, why_size);
}

static int describe_key(struct device_description *whole, struct av_reason *reason)
{
    if (whole->settings.key_file[0] == '\0')
        return 0;
    const struct av_key *key;
    av_process_lock();
    const int status = av_key_file_open(whole->settings.key_file, &key, reason);
    av_process_unlock();
    if (status < 0)
        return status;
    whole->fingerprint = av_fingerprint_format(key->of[AV_KEY_FINGERPRINT]);
    whole->device.key_file = whole->settings.key_file;
    whole->device.key_fingerprint = whole->fingerprint.text;
    whole->device.key_cipher = key->sodium.has_aes ? "AES-256-GCM" : "ChaCha20-Poly1305";
    return 0;
}

int anyverbs_describe_device(struct anyverbs_device **device, char *why, size_t why_size)
{
    struct av_reason reason;
    struct device_description *whole = malloc(sizeof *whole);
    if (!whole)
        return hand_over(av_fail(&reason, ENOMEM, "out of memory"), &reason, why, why_size);
    int status = open_host(&whole->settings, &whole->host, &reason);
    if (status < 0) {
        free(whole);
        return hand_over(status, &reason, why, why_size);
    }

    whole->address = av_address_format(&whole->host.address);
    whole->device = (struct anyverbs_device){
        .name = whole->settings.device_name,
        .interface_name = whole->host.interface,
        .address = whole->address.text,
        .prefix_length = whole->host.prefix_length,
        .interface_mtu = whole->host.mtu,
        .lid = whole->host.lid,
        .lid_is_local = whole->host.lid == AV_LOCAL_LID,
        .first_port = whole->settings.port_base,
        .last_port = (uint16_t)(whole->settings.port_base + AV_SLOTS - 1),
    };
    const struct av_backend *backend = av_backend_named(whole->settings.backend);
    if (backend && backend->packets)
        whole->device.first_port = whole->device.last_port = backend->packets->port;
    memcpy(whole->device.gid, whole->host.address.bytes, sizeof whole->device.gid);
    av_host_close(&whole->host);
    status = describe_key(whole, &reason);
    if (status < 0)
        free(whole);
    else
        *device = &whole->device;
    return hand_over(status, &reason, why, why_size);
}

void anyverbs_free_device(struct anyverbs_device *device)
{
    free(device); /* the first member of its description */
}

int anyverbs_list_real_devices(struct ibv_device ***list, char *why, size_t why_size)
{
    struct av_reason reason;
    const int count = av_rdma_list_devices(list, &reason);
    return hand_over(count < 0 ? count : 0, &reason, why, why_size);
}

int anyverbs_open_roce_port(struct ibv_context *context, uint8_t number,
                            struct anyverbs_roce_port **port, char *why, size_t why_size)
{
    struct av_reason reason;
    struct roce_port *whole = malloc(sizeof *whole);
    const int index = whole ? av_roce_port_open(context, number, &whole->host, &reason)
                            : av_fail(&reason, ENOMEM, "out of memory");
    if (!whole || index < 0) {
        free(whole);
        return hand_over(index, &reason, why, why_size);
    }
    whole->port = (struct anyverbs_roce_port){.interface_name = whole->host.interface,
                                              .lid = whole->host.lid,
                                              .gid_index = (uint8_t)index};
    memcpy(whole->port.gid, whole->host.address.bytes, sizeof whole->port.gid);
    *port = &whole->port;
    return 0;
}

void anyverbs_close_roce_port(struct anyverbs_roce_port *port)
{
    struct roce_port *whole = (struct roce_port *)port;
    if (whole)
        av_host_close(&whole->host);
    free(whole);
}

int anyverbs_gid_of_lid(const struct anyverbs_roce_port *port, uint16_t lid, uint8_t gid[16],
                        char *why, size_t why_size)
{
    struct av_reason reason;
    struct av_address address;
    const int status =
        av_host_resolve_lid(&((const struct roce_port *)port)->host, lid, &address, &reason);
    if (status == 0)
        memcpy(gid, address.bytes, sizeof address.bytes);
    return hand_over(status, &reason, why, why_size);
}

uint16_t anyverbs_lid_of_gid(const struct anyverbs_roce_port *port, const uint8_t gid[16])
{
    struct av_address address;
    memcpy(address.bytes, gid, sizeof address.bytes);
    return av_roce_port_lid_of(&((const struct roce_port *)port)->host, &address);
}

int anyverbs_inject(const char *spec, char *why, size_t why_size)
{
    struct av_reason reason;
    const int status = av_rdma_is_selected() ? av_fail(&reason, EOPNOTSUPP,
                                                       "faults can't be injected into an adapter")
                                             : av_inject(spec ? spec : "", &reason);
    return hand_over(status, &reason, why, why_size);
}

int64_t anyverbs_injected(const char *fault)
{
    const enum av_fault named = fault ? av_fault_named(fault) : AV_FAULTS;
    return named == AV_FAULTS ? -ENOENT : (int64_t)av_plan_tally_of(named);
}

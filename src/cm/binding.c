#include "cm/binding.h"

#include "core/system.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <sys/un.h>

enum {
    FIRST_EPHEMERAL_PORT = 32768,
    EPHEMERAL_PORTS = 28232,
    /* A claim takes a descriptor. Further source ports are unique only within the process. */
    MOST_SOURCE_CLAIMS = 64,
};

static bool is_everywhere(const struct av_cm_binding *binding)
{
    const struct av_cm_name *name = &binding->name;
    return name->family == AF_IB ||
           (av_cm_is_wildcard(&name->address) && !av_address_is_ipv4(&name->address) &&
            !binding->is_one_family);
}

static bool covers(const struct av_cm_binding *binding, const struct av_address *address)
{
    const struct av_address *own = &binding->name.address;
    return is_everywhere(binding) || av_address_equal(own, address) ||
           (av_cm_is_wildcard(own) && av_address_family(own) == av_address_family(address));
}

static struct av_cm_binding *binding_of(struct av_table_entry *entry)
{
    return AV_CONTAINER(entry, struct av_cm_binding, in_agent);
}

struct av_cm_binding *av_cm_find_listener(const struct av_cm_name *name)
{
    AV_TABLE_EACH (entry, &av_cm_agent()->bindings, av_cm_service_id(name)) {
        struct av_cm_binding *binding = binding_of(entry);
        if (binding->is_listening && covers(binding, &name->address) &&
            (name->family != AF_IB || binding->name.family == AF_IB))
            return binding;
    }
    return NULL;
}

static bool has_rival_in_process(const struct av_cm_binding *binding)
{
    AV_TABLE_EACH (entry, &av_cm_agent()->bindings, av_cm_service_id(&binding->name)) {
        const struct av_cm_binding *other = binding_of(entry);
        if (other != binding && !(other->is_shareable && binding->is_shareable) &&
            (covers(other, &binding->name.address) || covers(binding, &other->name.address)))
            return true;
    }
    return false;
}

struct claim_name {
    struct sockaddr_un name;
    socklen_t bytes;
};

/* NULL stands for every address. 127.0.0.0/8 counts as one, since no interface lists it all. */
static struct claim_name claim_name(const struct av_cm_name *name, const struct av_address *address)
{
    const char *text = !address ? "*" : NULL;
    if (address && av_address_is_ipv4(address) && av_cm_is_loopback(address))
        text = "127.0.0.1";
    struct claim_name claim = {.name.sun_family = AF_UNIX};
    const int length =
        snprintf(claim.name.sun_path + 1, sizeof claim.name.sun_path - 1, "anyverbs/cm/%04x/%u/%s",
                 name->space, name->port, text ? text : av_address_format(address).text);
    claim.bytes = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return claim;
}

/* Whether anybody but the binding itself, whose claim is `own`, claims this address. */
static bool is_claimed(int probe, const struct av_cm_binding *binding, const struct claim_name *own,
                       const struct av_address *address)
{
    const struct claim_name claim = claim_name(&binding->name, address);
    if (binding->claim.fd >= 0 && memcmp(&claim.name, &own->name, sizeof own->name) == 0)
        return false;
    return connect(probe, (const struct sockaddr *)&claim.name, claim.bytes) == 0;
}

static bool covers_a_claim(int probe, const struct av_cm_binding *binding,
                           const struct claim_name *own)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next) {
        const struct sockaddr *name = one->ifa_addr;
        if (!name || (name->sa_family != AF_INET && name->sa_family != AF_INET6))
            continue;
        const struct av_address address = av_address_of_name(name);
        found = covers(binding, &address) && is_claimed(probe, binding, own, &address);
    }
    freeifaddrs(all);
    return found;
}

static int check_rivals_on_host(const struct av_cm_binding *binding, const struct claim_name *own)
{
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return -errno;
    const struct av_address *address = &binding->name.address;
    const struct av_address ipv4 = av_cm_wildcard(AF_INET);
    const struct av_address ipv6 = av_cm_wildcard(AF_INET6);
    const bool is_wide = is_everywhere(binding);
    const bool is_taken =
        is_claimed(probe, binding, own, NULL) ||
        ((is_wide || av_address_is_ipv4(address)) && is_claimed(probe, binding, own, &ipv4)) ||
        ((is_wide || !av_address_is_ipv4(address)) && is_claimed(probe, binding, own, &ipv6)) ||
        (is_wide || av_cm_is_wildcard(address) ? covers_a_claim(probe, binding, own)
                                               : is_claimed(probe, binding, own, address));
    av_close(&probe);
    return is_taken ? -EADDRINUSE : 0;
}

/* Claiming comes before looking, so of two that race, at least one sees the other. */
static int take_port(struct av_cm_binding *binding, bool claims)
{
    if (has_rival_in_process(binding))
        return -EADDRINUSE;
    const struct claim_name own =
        claim_name(&binding->name, is_everywhere(binding) ? NULL : &binding->name.address);
    int error = 0;
    if (claims) {
        error = av_cm_file_adopt(&binding->claim, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        if (!error && bind(binding->claim.fd, (const struct sockaddr *)&own.name, own.bytes) != 0)
            error = -errno;
        if (!error)
            (void)shutdown(binding->claim.fd, SHUT_RD);
    }
    if (!error)
        error = check_rivals_on_host(binding, &own);
    if (error)
        av_cm_file_close(&binding->claim);
    return error;
}

static int pick_port(struct av_cm_binding *binding, bool claims)
{
    const uint64_t start = av_random() % EPHEMERAL_PORTS;
    for (unsigned tried = 0; tried < EPHEMERAL_PORTS; tried++) {
        binding->name.port = (uint16_t)(FIRST_EPHEMERAL_PORT + (start + tried) % EPHEMERAL_PORTS);
        if (av_table_first(&av_cm_agent()->bindings, av_cm_service_id(&binding->name)))
            continue;
        const int error = take_port(binding, claims);
        if (error != -EADDRINUSE)
            return error;
    }
    return -EADDRNOTAVAIL;
}

int av_cm_bind(struct av_cm_binding *binding, const struct av_cm_name *name)
{
    struct av_cm_agent *agent = av_cm_agent();
    const bool claims = !binding->is_shareable &&
                        !(binding->is_source && agent->source_claims >= MOST_SOURCE_CLAIMS);
    binding->name = *name;
    binding->claim = AV_CM_NO_FILE;
    const int error = name->port ? take_port(binding, claims) : pick_port(binding, claims);
    if (error) {
        binding->name.family = AF_UNSPEC;
        return error;
    }
    binding->is_source &= claims;
    agent->source_claims += binding->is_source;
    av_table_add(&agent->bindings, &binding->in_agent, av_cm_service_id(&binding->name));
    return 0;
}

int av_cm_binding_monopolise(struct av_cm_binding *binding)
{
    if (binding->claim.fd >= 0) {
        binding->is_shareable = false;
        return 0;
    }
    const bool was_shareable = binding->is_shareable;
    binding->is_shareable = false;
    const int error = take_port(binding, true);
    if (error)
        binding->is_shareable = was_shareable;
    return error;
}

void av_cm_unbind(struct av_cm_binding *binding)
{
    if (binding->name.family == AF_UNSPEC)
        return;
    struct av_cm_agent *agent = av_cm_agent();
    agent->source_claims -= binding->is_source;
    av_table_remove(&agent->bindings, &binding->in_agent);
    av_cm_file_close(&binding->claim);
    binding->name.family = AF_UNSPEC;
}

void av_cm_binding_withdraw(struct av_cm_binding *binding)
{
    if (binding->name.family == AF_UNSPEC || binding->claim.fd < 0)
        return;
    binding->is_withdrawn = true;
    av_cm_file_close(&binding->claim);
}

int av_cm_binding_return(struct av_cm_binding *binding)
{
    const int error = binding->is_withdrawn ? take_port(binding, true) : 0;
    binding->is_withdrawn &= error != 0;
    return error;
}

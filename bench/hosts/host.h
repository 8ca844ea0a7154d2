/* A place where workers run: this machine's network, or a namespace of our own. */
#ifndef BENCH_HOSTS_HOST_H
#define BENCH_HOSTS_HOST_H

#include "base/basics.h"
#include "hosts/address.h"

struct host {
    int namespace_fd; /* -1 for the namespace that we are in */
    char interface[IF_NAMESIZE];
    union address address;
};

struct host loopback_host(bool is_v6);

/* This machine, as seen from its address `address`. ANYVERBS_INTERFACE overrides the interface. */
bool host_at(const union address *address, struct host *host, struct reason *why);

/* Moves this process there, and points the device at the host's interface. */
bool host_enter(const struct host *host, struct reason *why);

/* Sets the variable of one of the library's options. False if this release lacks the option. */
bool set_device_option(const char *name, const char *value);
/* Its variable's value, or else its default, or else "". */
const char *device_option(const char *name);

/* An ioctl on the interface. */
bool control_interface(const char *interface, unsigned long command, struct ifreq *request);

#endif

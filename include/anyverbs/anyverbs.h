/* What anyverbs offers beyond the verbs API: its options, its backends, the device that the
 * ANYVERBS_* variables select, faults, and the process's own figures. Link with -lanyverbs.
 *
 * Calls that can fail return 0 or a negative errno. Those with a `why` then write one line with the
 * cause to it, cut to `why_size` bytes; it may be NULL. All calls are safe in any thread while no
 * other changes the environment.
 *
 * The library allocates every structure here. Later releases add fields at the end only, so never
 * allocate one yourself or step through them as an array. */
#ifndef ANYVERBS_ANYVERBS_H
#define ANYVERBS_ANYVERBS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A `why` of this size holds any reason. */
#define ANYVERBS_REASON_SIZE 512

/* The library's release, as "MAJOR.MINOR.PATCH". */
const char *anyverbs_version(void);

/* The value names a file, so a launcher should make it absolute. */
#define ANYVERBS_OPTION_IS_PATH 0x1U
/* The same for what follows the value's first ':', if it has one. */
#define ANYVERBS_OPTION_ENDS_IN_PATH 0x2U
/* On a command line it takes a value only after '=', and alone it means "on". */
#define ANYVERBS_OPTION_MAY_STAND_ALONE 0x4U

struct anyverbs_option {
    const char *name;          /* "port-base" */
    const char *variable;      /* "ANYVERBS_PORT_BASE" */
    const char *value_name;    /* "PORT" */
    const char *default_value; /* NULL if `help` says what happens without one */
    const char *help;
    uint32_t flags;
};

/* Returns NULL past the last option. */
const struct anyverbs_option *anyverbs_option_at(size_t index);

/* Checks the form of a value. -ENOENT: no such option. -EINVAL: a bad value. */
int anyverbs_check_option(const char *name, const char *value, char *why, size_t why_size);

/* Checks that every ANYVERBS_* variable is an option, and the form of its value. */
int anyverbs_check_environment(char *why, size_t why_size);

/* Both return NULL past the last backend of this release. */
const char *anyverbs_backend_name(size_t index);
const char *anyverbs_backend_summary(size_t index);

#define ANYVERBS_BACKEND_IS_LOCAL 0x1U /* it reaches only this host */
#define ANYVERBS_BACKEND_USES_TCP 0x2U /* ports that a firewall must leave open */
#define ANYVERBS_BACKEND_USES_UDP 0x4U
#define ANYVERBS_BACKEND_IS_NATIVE 0x8U /* programs get the real devices, and no software one */

/* Returns 0 for a name that is no backend. */
uint32_t anyverbs_backend_traits(const char *name);

/* The backends that the environment selects, in the order in which they are tried for each peer.
 * Returns NULL past the last, or if none works. */
const char *anyverbs_selected_backend(size_t index);

/* Asks whether a backend, or "auto", can work for this process; NULL stands for the one that the
 * environment selects. On success `*chosen`, unless `chosen` is NULL, is the backend's name;
 * for "auto", that of the first that it tries for another host. */
int anyverbs_probe_backend(const char *name, const char **chosen, char *why, size_t why_size);

struct anyverbs_device {
    const char *name;
    const char *interface_name;
    const char *address; /* "192.0.2.7" or "2001:db8::7" */
    uint8_t gid[16];
    uint32_t prefix_length; /* of the address's subnet */
    uint32_t interface_mtu;
    uint16_t lid;
    uint16_t lid_is_local; /* not 0 if other hosts can't find this one by its LID */
    uint16_t first_port;   /* the TCP and UDP ports that it may bind */
    uint16_t last_port;
    /* These three are NULL without a key. */
    const char *key_file;
    const char *key_fingerprint; /* "be61-8acf-e52a"; no secret */
    const char *key_cipher;      /* what it prefers: "AES-256-GCM" or "ChaCha20-Poly1305" */
};

/* Describes the device that the environment selects now, without opening it. */
int anyverbs_describe_device(struct anyverbs_device **device, char *why, size_t why_size);
void anyverbs_free_device(struct anyverbs_device *device);

/* Replaces this process's injected faults, those of --inject too, by the ones in `spec`, such as
 * "drop=2%,seed=7" or "request=3:REM_ACCESS_ERR". Counts and times start afresh. NULL, "" and "off"
 * name none. A port that is down stays so until "port-up". -EINVAL: a bad spec; nothing changes. */
int anyverbs_inject(const char *spec, char *why, size_t why_size);

/* How often a fault, named by its key ("drop", "ibv_reg_mr"), has struck since the faults were last
 * set. -ENOENT: no such key. */
int64_t anyverbs_injected(const char *fault);

/* Stands for the whole measured time of the process. */
#define ANYVERBS_WHOLE_RUN 0

/* Returns the number, from 1, of the region with this name, which it makes if need be. -EINVAL: no
 * name. -ENAMETOOLONG: more than 63 bytes. -ENOSPC: the process has 256 regions. */
int anyverbs_region(const char *name);

/* A region runs while more begins than ends have been called for it, in any threads. Regions may
 * nest and overlap. -EINVAL: no such region, or an end with no begin. */
int anyverbs_region_begin(int region);
int anyverbs_region_end(int region);

#define ANYVERBS_TIMING_NONE 0U      /* --monitor counts: useful and waiting time are 0 */
#define ANYVERBS_TIMING_ESTIMATED 1U /* from polls and sleeps */
#define ANYVERBS_TIMING_MPI 2U       /* exact: the time inside MPI calls */

struct anyverbs_figures {
    uint64_t elapsed_ns;
    uint64_t useful_ns;
    uint64_t waiting_ns;
    uint64_t visits; /* how often the region began to run; 1 for the whole run */
    uint32_t timing;
    /* The rest is 0 for a region. */
    uint64_t cpu_ns;
    uint64_t run_queue_ns; /* ready to run, but kept off a core */
    uint64_t sent_messages;
    uint64_t sent_bytes;
    uint64_t received_messages;
    uint64_t received_bytes;
    uint64_t retries;
    uint64_t errors;
};

/* This process's figures so far. -EINVAL: no such region. -ENODATA: --monitor is off. */
int anyverbs_read_figures(int region, struct anyverbs_figures **figures);
void anyverbs_free_figures(struct anyverbs_figures *figures);

/* Peers may be paused too, and whoever moves them passes their whereabouts on. */
#define ANYVERBS_PAUSE_WITH_PEERS 0x1U

/* Asks all peers to wait for up to `seconds`, which spends none of their retries, and then closes
 * every socket and ring of the software device and of rdma_cm. Posted work waits for
 * anyverbs_resume, and so do calls of rdma_cm, which in this thread fail with EBUSY. If it fails,
 * all goes on as before. -EBUSY: a peer is paused. -ETIMEDOUT: a peer doesn't answer. -EOPNOTSUPP:
 * the process uses something that can't move. -EALREADY: it is paused. */
int anyverbs_pause(uint32_t seconds, uint32_t flags, char *why, size_t why_size);

/* Goes on from that interface of the calling thread's network, over that backend, with the same
 * GID, LID, QP numbers, keys and sequence numbers. NULL stands for the one before, and an empty
 * interface for the default. It waits briefly for the peers' answers. If it fails, the process
 * stays paused. -EINVAL: it is not paused. */
int anyverbs_resume(const char *interface, const char *backend, char *why, size_t why_size);

/* Lines of text that say where this process listens. Several processes' may be joined. Free it with
 * free(). */
int anyverbs_whereabouts(char **whereabouts);

/* Tells this process where to find peers that have moved while it was paused. */
int anyverbs_expect(const char *whereabouts, char *why, size_t why_size);

/* Holds the ports that those processes had on this host, and sends their new peers on to them. It
 * replaces what was forwarded before, so NULL ends that. -EADDRINUSE: one is taken; the rest are
 * held. */
int anyverbs_forward(const char *whereabouts, char *why, size_t why_size);

struct ibv_context;
struct ibv_device;

/* The machine's real devices, whatever the backend. Fails if there is none. The list ends in NULL;
 * free it with ibv_free_device_list. */
int anyverbs_list_real_devices(struct ibv_device ***list, char *why, size_t why_size);

/* A RoCE port as programs need it that know only LIDs. Its LID, and those of its peers, are the
 * ones that the software device has on the same network interface. */
struct anyverbs_roce_port {
    const char *interface_name;
    uint8_t gid[16];
    uint16_t lid;
    uint8_t gid_index; /* for RoCEv2, if the port has that */
};

/* -EOPNOTSUPP: it is no RoCE port. The result is of that moment, and outlives the context. */
int anyverbs_open_roce_port(struct ibv_context *context, uint8_t number,
                            struct anyverbs_roce_port **port, char *why, size_t why_size);
void anyverbs_close_roce_port(struct anyverbs_roce_port *port);

int anyverbs_gid_of_lid(const struct anyverbs_roce_port *port, uint16_t lid, uint8_t gid[16],
                        char *why, size_t why_size);
/* Returns 0 if no LID leads to that GID. */
uint16_t anyverbs_lid_of_gid(const struct anyverbs_roce_port *port, const uint8_t gid[16]);

#ifdef __cplusplus
}
#endif

#endif

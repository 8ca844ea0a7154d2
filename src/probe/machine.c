#include "probe/machine.h"

#include "tool/ending.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CPUS = 8192 /* Linux's */
};

/* Leaves it empty if there is none. */
static void read_first_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, size, file))
        line[0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    if (file)
        fclose(file);
}

/* A core goes by the number of its first thread. */
static size_t core_of(size_t cpu)
{
    char path[96];
    char siblings[32];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
             cpu);
    read_first_line(path, siblings, sizeof siblings);
    const size_t first = strtoul(siblings, NULL, 10);
    return siblings[0] != '\0' && first < cpu ? first : cpu;
}

struct machine machine_take_over(void)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    memset(allowed, 0xff, sizeof allowed);
    /* The kernel cuts it down to the cpuset. If it refuses, the binding is all that we have. */
    sched_setaffinity(0, sizeof allowed, allowed);
    if (sched_getaffinity(0, sizeof allowed, allowed) < 0)
        die(EXIT_OWN_ERROR, "can't list the CPUs: %s", strerror(errno));

    cpu_set_t cores[MOST_CPUS / CPU_SETSIZE] = {0};
    for (size_t cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof allowed, allowed))
            CPU_SET_S(core_of(cpu), sizeof cores, cores);
    struct machine machine = {.threads = (uint32_t)CPU_COUNT_S(sizeof allowed, allowed),
                              .cores = (uint32_t)CPU_COUNT_S(sizeof cores, cores)};
    read_first_line("/proc/sys/kernel/random/boot_id", machine.boot_id, BOOT_ID_SIZE);
    return machine;
}

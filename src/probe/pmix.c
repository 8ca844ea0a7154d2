#include "probe/pmix.h"

#include "core/system.h"
#include "tool/ending.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_KEY "anyverbs.probe"

/* The few parts of the PMIx standard's ABI that we use, so that the build needs no header. */
enum {
    TYPE_STRING = 3,
    TYPE_UINT32 = 14,
    SCOPE_GLOBAL = 3,
};
#define ANY_RANK (UINT32_MAX - 1)

struct pmix_process {
    char job[256];
    uint32_t rank;
};

struct pmix_value {
    uint16_t type;
    union {
        char *string;
        uint32_t number;
        uint64_t widest[3];
    };
};

static struct {
    int (*init)(struct pmix_process *own, void *directives, size_t count);
    int (*finalize)(const void *directives, size_t count);
    int (*put)(uint8_t scope, const char *key, struct pmix_value *value);
    int (*commit)(void);
    int (*get)(const struct pmix_process *process, const char *key, const void *directives,
               size_t count, struct pmix_value **value);
    struct pmix_process own;
    bool is_open;
    unsigned seconds;
    char last_words[512];
} pmix;

static void give_up(int signal_number)
{
    (void)signal_number;
    const ssize_t written = write(STDERR_FILENO, pmix.last_words, strlen(pmix.last_words));
    (void)written;
    _exit(EXIT_OWN_ERROR);
}

/* Not every server honours a call's own time limit. */
static void limit_wait_for(const char *whom)
{
    snprintf(pmix.last_words, sizeof pmix.last_words, "anyverbs: %s did not answer within %u s\n",
             whom, pmix.seconds);
    signal(SIGALRM, give_up);
    alarm(pmix.seconds);
}

static void *load_library_of(long process)
{
    char line[PATH_MAX + 128];
    snprintf(line, sizeof line, "/proc/%ld/maps", process);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return NULL;
    void *library = NULL;
    while (!library && fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        if (strstr(line, "/libpmix.so"))
            library = dlopen(strchr(line, '/'), RTLD_NOW | RTLD_GLOBAL);
    }
    fclose(maps);
    return library;
}

/* 0 if there is none. */
static long parent_of(long process)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%ld/status", process);
    FILE *status = fopen(line, "re");
    if (!status)
        return 0;
    long parent = 0;
    while (parent == 0 && fgets(line, sizeof line, status))
        if (strncmp(line, "PPid:", 5) == 0)
            parent = strtol(line + 5, NULL, 10);
    fclose(status);
    return parent;
}

/* The launcher's own copy suits its server best, and may lie where the loader doesn't look. */
static void *load_library(void)
{
    void *library = NULL;
    for (long process = getppid(); process > 0 && !library; process = parent_of(process))
        library = load_library_of(process);
    return library ? library : dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
}

static bool find_call(void *library, const char *name, void *pointer)
{
    void *call = dlsym(library, name);
    memcpy(pointer, &call, sizeof call);
    return call != NULL;
}

const char *pmix_open(unsigned seconds)
{
    if (!getenv("PMIX_NAMESPACE"))
        return "the launcher offers no PMIx";
    void *library = load_library();
    if (!library || !find_call(library, "PMIx_Init", &pmix.init) ||
        !find_call(library, "PMIx_Finalize", &pmix.finalize) ||
        !find_call(library, "PMIx_Put", &pmix.put) ||
        !find_call(library, "PMIx_Commit", &pmix.commit) ||
        !find_call(library, "PMIx_Get", &pmix.get))
        return "libpmix.so.2 can't be loaded (Debian: libpmix2)";
    pmix.seconds = seconds;
    limit_wait_for("the launcher's PMIx server");
    pmix.is_open = pmix.init(&pmix.own, NULL, 0) == 0;
    alarm(0);
    return pmix.is_open ? NULL : "libpmix can't reach the launcher";
}

void pmix_close(void)
{
    if (!pmix.is_open)
        return;
    limit_wait_for("the launcher's PMIx server");
    pmix.finalize(NULL, 0);
    alarm(0);
    pmix.is_open = false;
}

/* All zeroes unless there is a value of that type. */
static struct pmix_value get(uint32_t rank, const char *key, uint16_t type, const char *whom)
{
    struct pmix_process process = pmix.own;
    process.rank = rank;
    struct pmix_value *found = NULL;
    struct pmix_value value = {0};
    limit_wait_for(whom);
    if (pmix.get(&process, key, NULL, 0, &found) == 0 && found && found->type == type) {
        if (type == TYPE_STRING)
            value.string = found->string;
        else
            value.number = found->number;
    }
    alarm(0);
    free(found);
    return value;
}

uint32_t pmix_job_size(void)
{
    return get(ANY_RANK, "pmix.job.size", TYPE_UINT32, "the launcher's PMIx server").number;
}

char *pmix_host_of(uint32_t rank)
{
    return get(rank, "pmix.hname", TYPE_STRING, "the launcher's PMIx server").string;
}

void pmix_publish(const char *text)
{
    struct pmix_value value = {.type = TYPE_STRING, .string = format_text("%s", text)};
    limit_wait_for("the launcher's PMIx server");
    int status = pmix.put(SCOPE_GLOBAL, OWN_KEY, &value);
    if (status == 0)
        status = pmix.commit();
    alarm(0);
    free(value.string);
    if (status != 0)
        die(EXIT_OWN_ERROR, "can't publish rank 0's address: PMIx status %d; use --meet", status);
}

char *pmix_look_up(void)
{
    char *host = pmix_host_of(0);
    char *leader = format_text("rank 0 on %s", host ? host : "its host");
    free(host);
    /* Some servers wait for the text, and others soon say that there is none. */
    const av_time deadline = av_clock() + pmix.seconds * AV_SECOND;
    char *text = NULL;
    while (!(text = get(0, OWN_KEY, TYPE_STRING, leader).string)) {
        if (av_clock() >= deadline)
            die(EXIT_OWN_ERROR, "%s did not answer within %u s", leader, pmix.seconds);
        usleep(100 * 1000);
    }
    free(leader);
    return text;
}

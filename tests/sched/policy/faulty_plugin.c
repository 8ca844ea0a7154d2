/* Components that validation must refuse. */
#include <anyverbs/policy.h>
#include <signal.h>
#include <unistd.h>

#ifndef BUILT_FOR
#define BUILT_FOR ANYVERBS_POLICY_VERSION
#endif

#ifdef CRASHES_AT_LOAD
__attribute__((constructor)) static void crash_at_load(void)
{
    raise(SIGSEGV);
}
#endif

static void crash(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    (void)seat, (void)message;
    raise(SIGSEGV);
}

static void quit(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    (void)seat, (void)message;
    _exit(0);
}

static void hang(struct anyverbs_seat *seat, const struct anyverbs_message *message)
{
    (void)seat, (void)message;
    for (;;)
        pause();
}

static const char *refuse(struct anyverbs_seat *seat)
{
    (void)seat;
    return "no \033[1mlicence";
}

#define TAKING(type, size)                  \
    .takes = (const struct anyverbs_port[]) \
    {                                       \
        {type, size, false},                \
        {                                   \
            0                               \
        }                                   \
    }
#define COMPONENT(...)                 \
    &(const struct anyverbs_component) \
    {                                  \
        BUILT_FOR, __VA_ARGS__         \
    }

const struct anyverbs_component *const anyverbs_components[] = {
    COMPONENT(ANYVERBS_PROBE, "crasher", TAKING("tick", 0), .receive = crash),
    COMPONENT(ANYVERBS_PROBE, "quitter", TAKING("tick", 0), .receive = quit),
    COMPONENT(ANYVERBS_PROBE, "sleeper", TAKING("tick", 0), .receive = hang),
    COMPONENT(ANYVERBS_PROBE, "refuser", .receive = crash, .start = refuse),
    COMPONENT(ANYVERBS_PROBE, "upstart", TAKING("letter", 0), .receive = crash),
    COMPONENT(ANYVERBS_ANALYZER, "misfit", TAKING("load", 3), .receive = crash),
    NULL,
};

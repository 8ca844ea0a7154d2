#include "monitor/identity.h"

#include "core/system.h"
#include "core/text.h"
#include "monitor/setting.h"

#include <fcntl.h>
#include <stdio.h>

/* The variables that launchers give a rank. One inside another's allocation comes first. */
static const struct launcher {
    const char *rank, *size, *job, *step;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", NULL},
    {"PMI_RANK", "PMI_SIZE", "SLURM_JOB_ID", "SLURM_STEP_ID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID", "SLURM_STEP_ID"},
};

static int32_t number_in(const char *variable)
{
    const char *text = av_setting_text(variable);
    uint64_t number = 0;
    const char *rest = text ? av_read_number(text, &number) : NULL;
    return rest && rest[0] == '\0' && number <= INT32_MAX ? (int32_t)number : -1;
}

static void ask_launcher(struct av_identity_figures *identity)
{
    for (size_t i = 0; i < sizeof launchers / sizeof launchers[0]; i++) {
        const struct launcher *launcher = &launchers[i];
        const int32_t rank = number_in(launcher->rank);
        const int32_t size = number_in(launcher->size);
        /* A step of one task is mostly a shell, in which anything may run. */
        if (rank < 0 || rank >= size || size == 1)
            continue;
        identity->rank = rank;
        identity->job_size = size;
        const char *job = av_setting_text(launcher->job);
        const char *step = launcher->step ? av_setting_text(launcher->step) : NULL;
        if (job)
            (void)snprintf(identity->job, sizeof identity->job, "%s%s%s", job, step ? "." : "",
                           step ? step : "");
        return;
    }
}

static void read_command(char *command, size_t size)
{
    const size_t length = av_read_short_file(AT_FDCWD, "/proc/self/cmdline", command, size);
    for (size_t i = 0; i + 1 < length; i++)
        if (command[i] == '\0')
            command[i] = ' ';
    if (length == 0)
        (void)snprintf(command, size, "%s", program_invocation_name);
}

struct av_identity_figures av_own_identity(void)
{
    struct av_identity_figures identity = {.rank = -1, .started_at = av_calendar_time()};
    const char *backend = av_setting_text("ANYVERBS_BACKEND");
    const char *job = av_setting_text(AV_JOB_VARIABLE);
    (void)gethostname(identity.host, sizeof identity.host - 1);
    (void)snprintf(identity.backend, sizeof identity.backend, "%s", backend ? backend : "auto");
    read_command(identity.command, sizeof identity.command);
    ask_launcher(&identity);
    if (job)
        (void)snprintf(identity.job, sizeof identity.job, "%s", job);
    return identity;
}

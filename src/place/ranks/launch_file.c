#include "place/ranks/launch_file.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum launcher launcher_named(const char *name)
{
    static const struct {
        const char *name;
        enum launcher launcher;
    } names[] = {{"openmpi", OPEN_MPI},  {"open-mpi", OPEN_MPI}, {"ompi", OPEN_MPI},
                 {"rankfile", OPEN_MPI}, {"mpirun", OPEN_MPI},   {"slurm", SLURM},
                 {"srun", SLURM}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(name, names[i].name) == 0)
            return names[i].launcher;
    die(EXIT_OWN_ERROR, "--format is '%s'; use openmpi, for a rankfile, or slurm%s", name,
        strcasecmp(name, "json") == 0 ? ". For JSON there is --json" : "");
}

/* A slot of a rankfile is a core, and Open MPI refuses one that the host lacks. */
void print_launch_file(FILE *stream, const void *subject)
{
    const struct launch_file *file = subject;
    const struct problem *problem = file->problem;
    const uint32_t *placement = file->placement;
    uint32_t *counts = count_ranks(problem, placement);
    uint32_t *slots = allocate(problem->host_count, sizeof *slots);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
        const struct host *host = &problem->cluster->hosts[placement[rank]];
        if (file->launcher == SLURM) {
            fprintf(stream, "%s\n", host->name);
            continue;
        }
        fprintf(stream, "rank %" PRIu32 "=%s%s%s slot=", rank, host->user ? host->user : "",
                host->user ? "@" : "", host->name);
        if (host->cores == 0 || counts[placement[rank]] <= host->cores)
            fprintf(stream, "%" PRIu32 "\n", slots[placement[rank]]++);
        else if (host->cores == 1)
            fputs("0\n", stream);
        else
            fprintf(stream, "0-%" PRIu32 "\n", host->cores - 1);
    }
    free(counts);
    free(slots);
}

void remark_on_unknown_cores(const struct launch_file *file, const char *hosts_path)
{
    const struct problem *problem = file->problem;
    uint32_t *counts = count_ranks(problem, file->placement);
    const struct host *fullest = NULL;
    uint32_t most = 1;
    for (uint32_t i = 0; i < problem->host_count; i++) {
        if (problem->cluster->hosts[i].cores == 0 && counts[i] > most) {
            fullest = &problem->cluster->hosts[i];
            most = counts[i];
        }
    }
    free(counts);
    if (fullest && file->launcher == OPEN_MPI)
        remark("the rankfile binds ranks to %" PRIu32
               " cores of %s. If it has fewer, mpirun fails, perhaps without a word; then add "
               "cores=N on line %zu of %s, or of a copy if mpirun reads it too",
               most, fullest->name, fullest->line, hosts_path);
}

static void print_shell_word(FILE *stream, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./";
    const char *quote = word[strspn(word, plain)] == '\0' ? "" : "'";
    char *printable = format_text("%s", word);
    make_printable(printable);
    fputs(quote, stream);
    for (const char *letter = printable; *letter != '\0'; letter++) {
        if (*letter == '\'')
            fputs("'\\''", stream);
        else
            fputc(*letter, stream);
    }
    fputs(quote, stream);
    free(printable);
}

void print_launch_line(FILE *stream, enum launcher launcher, const char *path, uint32_t rank_count)
{
    fputs(launcher == SLURM ? "SLURM_HOSTFILE=" : "mpirun --rankfile ", stream);
    print_shell_word(stream, path);
    fprintf(stream, "%s -n %" PRIu32 " PROGRAM\n",
            launcher == SLURM ? " srun --distribution=arbitrary" : "", rank_count);
}

#include "pmpi/calls.h"

#include "pmpi/groups.h"
#include "trace/recorder.h"

#include <string.h>

bool av_mpi_is_threaded;

static bool cut_suffix(const char *name, size_t *length, const char *suffix)
{
    const size_t cut = strlen(suffix);
    if (*length <= cut || memcmp(name + *length - cut, suffix, cut) != 0)
        return false;
    *length -= cut;
    return true;
}

static const struct av_mpi_form *find_form(char initial, const char *rest, size_t length)
{
    static const struct av_mpi_form *const families[] = {
        av_mpi_message_forms, av_mpi_request_forms, av_mpi_collective_forms,
        av_mpi_communicator_forms, av_mpi_window_forms};
    for (size_t i = 0; i < sizeof families / sizeof families[0]; i++)
        for (const struct av_mpi_form *form = families[i]; form->name; form++)
            if (form->name[0] == initial && strncmp(form->name + 1, rest, length) == 0 &&
                form->name[1 + length] == '\0')
                return form;
    return NULL;
}

const struct av_mpi_form *av_mpi_form_of(const char *name, struct av_mpi_variant *variant)
{
    name = strchr(name, '_') + 1;
    size_t length = strlen(name);
    variant->has_large_counts = cut_suffix(name, &length, "_c");
    variant->manner = cut_suffix(name, &length, "_init") ? AV_MPI_PERSISTENT : AV_MPI_BLOCKING;
    const struct av_mpi_form *form = find_form(name[0], name + 1, length - 1);
    if (form || length < 2 || (name[0] != 'I' && name[0] != 'R'))
        return form;
    variant->manner = AV_MPI_IMMEDIATE;
    return find_form((char)(name[1] - 'a' + 'A'), name + 2, length - 2);
}

void av_mpi_begin_trace(const void *init)
{
    if (!av_trace_is_wanted() || !av_mpi_identify(init))
        return;
    /* A spawned process has a world of its own, whose ranks would be taken for the job's. */
    av_handle parent = 0;
    av_pmpi.Comm_get_parent(&parent);
    if (parent != av_mpi.null_communicator)
        return;
    int level = 0;
    av_pmpi.Query_thread(&level);
    av_mpi_is_threaded = level == AV_MPI_THREAD_MULTIPLE;
    const struct av_mpi_group *world = av_mpi_groups_begin();
    if (world)
        av_trace_begin_mpi(world->rank, world->size);
}

#include "monitor/setting.h"
#include "pmpi/calls.h"
#include "pmpi/pmpi.h"
#include "view/bindings.h"
#include "view/libraries.h"
#include "view/symbols.h"

#include <string.h>

#if AV_HAS_PMPI

static bool is_capital(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

bool av_pmpi_is_timed(const char *name)
{
    /* The first three don't fit the wrappers, and the others take less time than timing does. */
    static const char *const exempt[] = {"Wtime",     "Wtick",     "Pcontrol",    "Comm_rank",
                                         "Comm_size", "Get_count", "Initialized", "Finalized"};
    name += name[0] == 'P';
    if (name[0] != 'M' || strncmp(name, "MPI", strlen("MPI")) != 0)
        return false;
    name += strlen("MPI");
    /* Open MPI 4 has persistent collectives as an extension. */
    struct av_mpi_variant variant;
    name += name[0] == 'X' && name[1] == '_' && is_capital(name[2]) &&
            av_mpi_form_of(name, &variant) && variant.manner == AV_MPI_PERSISTENT;
    if (*name++ != '_')
        return false;
    /* Names in capitals are constants and Fortran's. */
    if (!is_capital(name[0]) || name[1] < 'a' || strstr(name, "_f2c") || strstr(name, "_c2f") ||
        strstr(name, "_f08"))
        return false;
    for (size_t i = 0; i < sizeof exempt / sizeof exempt[0]; i++)
        if (strcmp(name, exempt[i]) == 0)
            return false;
    return av_monitor_setting() == AV_MONITOR_TIMES;
}

/* Stubs for running without MPI mostly lack that name, and so does whatever only sounds like MPI.
 */
static bool has_profiling_name(const struct link_map *object, const char *name)
{
    char profiling_name[80] = "P";
    const char *plain_name = name + (name[0] == 'P');
    if (strlen(plain_name) + 2 > sizeof profiling_name)
        return false;
    memcpy(profiling_name + 1, plain_name, strlen(plain_name) + 1);
    return av_object_function(object, profiling_name);
}

void *av_pmpi_wrapper_of_symbol(const char *name, void *address)
{
    const struct link_map *object = address ? av_object_at(address) : NULL;
    return object && has_profiling_name(object, name) ? av_pmpi_wrapper_of(name, address) : NULL;
}

static void *choose_wrapper(const struct av_binding *binding);
static struct av_rebinder rebinder = {.is_of_interest = av_pmpi_is_timed, .choose = choose_wrapper};

/* NULL unless some object is an MPI. Where several define the name, a lazy binding goes to the
 * first only among those that the program started with, as all before libc are. */
static void *function_for(const struct av_binding *binding)
{
    const struct link_map *object = av_own_object();
    while (object->l_prev)
        object = object->l_prev;
    void *first = NULL;
    bool has_mpi = false;
    bool is_certain = false;
    bool first_wins = __atomic_load_n(&rebinder.loads, __ATOMIC_RELAXED) == 0;
    for (; object; object = object->l_next) {
        void *function = av_object_function(object, binding->name);
        if (function)
            is_certain = !first || first_wins;
        first = first ? first : function;
        if (!first && first_wins && av_is_c_library(object))
            first_wins = false;
        has_mpi |= has_profiling_name(object, binding->name);
    }
    if (!has_mpi)
        return NULL;
    if (!binding->is_lazy)
        return binding->bound;
    return is_certain ? first : NULL;
}

static void *choose_wrapper(const struct av_binding *binding)
{
    void *function =
        av_object_function(binding->caller, binding->name) ? NULL : function_for(binding);
    return function ? av_pmpi_wrapper_of(binding->name, function) : NULL;
}

__attribute__((constructor)) void av_pmpi_bind_new_objects(void)
{
    av_rebind(&rebinder);
}

#endif

#include "monitor/setting.h"
#include "pmpi/pmpi.h"
#include "view/bindings.h"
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
    if (name[0] != 'M' || strncmp(name, "MPI_", strlen("MPI_")) != 0)
        return false;
    name += strlen("MPI_");
    /* Names in capitals are constants and Fortran's. */
    if (!is_capital(name[0]) || name[1] < 'a' || strstr(name, "_f2c") || strstr(name, "_c2f") ||
        strstr(name, "_f08"))
        return false;
    for (size_t i = 0; i < sizeof exempt / sizeof exempt[0]; i++)
        if (strcmp(name, exempt[i]) == 0)
            return false;
    return av_monitor_setting() == AV_MONITOR_TIMES;
}

/* NULL unless one object defines the profiling name. Stubs for running without MPI mostly don't,
 * and with two MPIs we couldn't tell where a lazy binding would go. */
static void *function_for(const struct av_binding *binding)
{
    char profiling_name[80] = "P";
    const char *plain_name = binding->name + (binding->name[0] == 'P');
    if (strlen(plain_name) + 2 > sizeof profiling_name)
        return NULL;
    memcpy(profiling_name + 1, plain_name, strlen(plain_name) + 1);

    const struct link_map *object = av_own_object();
    while (object->l_prev)
        object = object->l_prev;
    void *first = NULL;
    unsigned libraries = 0;
    for (; object; object = object->l_next) {
        first = first ? first : av_object_function(object, binding->name);
        libraries += av_object_function(object, profiling_name) != NULL;
    }
    if (!binding->is_lazy)
        return libraries > 0 ? binding->bound : NULL;
    return libraries == 1 ? first : NULL;
}

static void *choose_wrapper(const struct av_binding *binding)
{
    void *function =
        av_object_function(binding->caller, binding->name) ? NULL : function_for(binding);
    return function ? av_pmpi_wrapper_of(binding->name, function) : NULL;
}

__attribute__((constructor)) void av_pmpi_bind_new_objects(void)
{
    static struct av_rebinder rebinder = {.is_of_interest = av_pmpi_is_timed,
                                          .choose = choose_wrapper};
    av_rebind(&rebinder);
}

#endif

#include "cli/mpi.h"

#include "cli/environment.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <infiniband/verbs.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Open MPI 4 takes the variables to pass on from the list that its --tune files add to. Its
 * documented list, mca_base_env_list, would make mpirun refuse every -x. */
#define OPEN_MPI_4_LIST "OMPI_MCA_mca_base_env_list_internal"
#define OPEN_MPI_4_SEPARATOR "OMPI_MCA_mca_base_env_list_delimiter"
#define OPEN_MPI_5_LIST "PMIX_MCA_pmdl_ompi_include_envars"
#define UCX_DEVICES "UCX_NET_DEVICES"

static const struct {
    const char *name;
    const char *value;
} defaults[] = {
    /* Debian's configuration turns UCX off. */
    {"OMPI_MCA_pml", "ucx"},
    {"OMPI_MCA_osc", "ucx,sm"},
    /* Open MPI leaves UCX aside unless it finds one of Mellanox's adapters. */
    {"OMPI_MCA_pml_ucx_devices", "any"},
    {"OMPI_MCA_pml_ucx_tls", "any"},
    /* For those who choose openib, which otherwise passes by InfiniBand ports, and warns. */
    {"OMPI_MCA_btl_openib_allow_ib", "1"},
    {"OMPI_MCA_btl_openib_warn_no_device_params_found", "0"},
    /* UCX would prefer its own shared memory within a host. */
    {"UCX_TLS", "rc_verbs,ud_verbs,self"},
    /* In Slurm 22.05, the default barrier joins only the ranks of each host. Some then exit while
     * others still say goodbye to them, which stalls MPI_Finalize until QPs time out. */
    {"SLURM_PMIX_FENCE", "ring"},
    {OPEN_MPI_5_LIST, "OMPI_*,OPAL_*"},
};

static void pass_on(const char *name)
{
    if (value_of(name)[0] == '\0')
        return;
    const char *separator = value_of(OPEN_MPI_4_SEPARATOR);
    add_to_list(OPEN_MPI_4_LIST, separator[0] ? separator : ";", name);
    add_to_list(OPEN_MPI_5_LIST, ",", name);
}

/* UCX would take the real devices that auto lists too, and other hosts may have none. */
static void keep_ucx_to_our_device(void)
{
    struct ibv_device **real;
    struct anyverbs_device *ours;
    if (selects_real_devices() || value_of(UCX_DEVICES)[0] != '\0' ||
        anyverbs_list_real_devices(&real, NULL, 0) < 0)
        return;
    ibv_free_device_list(real);
    if (anyverbs_describe_device(&ours, NULL, 0) < 0)
        return;
    char *port = format_text("%s:1", ours->name);
    set_variable(UCX_DEVICES, port);
    pass_on(UCX_DEVICES);
    free(port);
    anyverbs_free_device(ours);
}

void add_mpi_to_environment(void)
{
    for (size_t i = 0; i < COUNT(defaults); i++) {
        /* On real devices UCX has faster transports than those, and chooses well. */
        const bool is_needless = selects_real_devices() && !strcmp(defaults[i].name, "UCX_TLS");
        if (value_of(defaults[i].name)[0] == '\0' && !is_needless)
            set_variable(defaults[i].name, defaults[i].value);
    }
    for (size_t i = 0; device_variable_at(i); i++)
        pass_on(device_variable_at(i));
    pass_on("UCX_TLS");
    keep_ucx_to_our_device();
}

void print_mpi_exports(void)
{
    for (size_t i = 0; i < COUNT(defaults); i++)
        print_export(defaults[i].name);
    print_export(UCX_DEVICES);
    print_export(OPEN_MPI_4_LIST);
}

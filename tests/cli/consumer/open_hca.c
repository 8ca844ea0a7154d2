/* Uses VAPI. */
#include <stdio.h>
#include <vapi.h>

int main(void)
{
    VAPI_hca_id_t name;
    u_int32_t count = 0;
    VAPI_hca_hndl_t hca;
    VAPI_hca_port_t port;
    if (EVAPI_list_hcas(1, &count, &name) != VAPI_OK || EVAPI_get_hca_hndl(name, &hca) != VAPI_OK ||
        VAPI_query_hca_port_prop(hca, 1, &port) != VAPI_OK)
        return 1;
    printf("LID %u\n", port.lid);
    return EVAPI_release_hca_hndl(hca) != VAPI_OK;
}

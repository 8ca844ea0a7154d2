/* A program in the style of 2004, for the link lines. It is valid C89 and C++. */
#include <vapi.h>
#include <vapi_common.h>

int main(void)
{
    VAPI_hca_hndl_t hca;
    VAPI_hca_port_t port;
    VAPI_ret_t ret;

    VAPI_open_hca("InfiniHost0", &hca);
    ret = EVAPI_get_hca_hndl("InfiniHost0", &hca);
    VAPI_CHECK_RET;
    ret = VAPI_query_hca_port_prop(hca, 1, &port);
    VAPI_CHECK_RET;
    MTL_ERROR1("port state %d\n", (int)port.state);
    MTL_DEBUG2("this is above the level %d\n", 1);
    printf("%s\n", mtl_basename(port.state == PORT_ACTIVE ? "is/active" : "is/down"));
    return EVAPI_release_hca_hndl(hca);
}

/* The IBVERBS_1.0 calls, which we leave to the system's library, lead to our device. Their objects
 * have layouts of their own, so they are opaque here. */
#include "fixture.h"

#include <dlfcn.h>

static void *first_version_of(const char *name)
{
    void *function = dlvsym(RTLD_DEFAULT, name, "IBVERBS_1.0");
    assert_non_null(function);
    return function;
}

static void old_program_uses_the_device(void **state)
{
    (void)state;
    void **(*get_device_list)(int *) = first_version_of("ibv_get_device_list");
    void (*free_device_list)(void **) = first_version_of("ibv_free_device_list");
    const char *(*get_device_name)(void *) = first_version_of("ibv_get_device_name");
    void *(*open_device)(void *) = first_version_of("ibv_open_device");
    int (*close_device)(void *) = first_version_of("ibv_close_device");
    int (*query_port)(void *, uint8_t, struct ibv_port_attr *) = first_version_of("ibv_query_port");
    void *(*alloc_pd)(void *) = first_version_of("ibv_alloc_pd");
    int (*dealloc_pd)(void *) = first_version_of("ibv_dealloc_pd");
    void *(*reg_mr)(void *, void *, size_t, int) = first_version_of("ibv_reg_mr");
    int (*dereg_mr)(void *) = first_version_of("ibv_dereg_mr");
    void *(*create_cq)(void *, int, void *, void *, int) = first_version_of("ibv_create_cq");
    int (*destroy_cq)(void *) = first_version_of("ibv_destroy_cq");
    assert_ptr_not_equal(open_device, ibv_open_device);

    int count = 0;
    void **list = get_device_list(&count);
    assert_int_equal(count, 1);
    assert_string_equal(get_device_name(list[0]), "anyverbs0");
    void *context = open_device(list[0]);
    assert_non_null(context);
    struct ibv_port_attr port;
    assert_int_equal(query_port(context, 1, &port), 0);
    assert_int_equal(port.lid, 1);
    void *pd = alloc_pd(context);
    assert_non_null(pd);
    void *mr = reg_mr(pd, &port, sizeof port, IBV_ACCESS_LOCAL_WRITE);
    assert_non_null(mr);
    void *cq = create_cq(context, 1, NULL, NULL, 0);
    assert_non_null(cq);

    assert_int_equal(destroy_cq(cq), 0);
    assert_int_equal(dereg_mr(mr), 0);
    assert_int_equal(dealloc_pd(pd), 0);
    assert_int_equal(close_device(context), 0);
    free_device_list(list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(old_program_uses_the_device)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

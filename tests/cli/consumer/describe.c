/* Uses the extension API. */
#include <anyverbs/anyverbs.h>
#include <stdio.h>

int main(void)
{
    char why[ANYVERBS_REASON_SIZE];
    const char *backend = NULL;
    struct anyverbs_device *device = NULL;
    if (anyverbs_probe_backend(NULL, &backend, why, sizeof why) < 0 ||
        anyverbs_describe_device(&device, why, sizeof why) < 0) {
        fprintf(stderr, "%s\n", why);
        return 1;
    }
    printf("anyverbs %s %s %s %s\n", anyverbs_version(), device->name, device->address, backend);
    anyverbs_free_device(device);
    return 0;
}

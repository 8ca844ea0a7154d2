/* libmosal. PVFS2 looks up these two with dlsym, to reopen the driver's descriptor after it has
 * become a daemon. Here nothing is open before the first verb, so there is nothing to do. */
int mosal_ioctl_close(void);
int mosal_ioctl_open(void);

int mosal_ioctl_close(void)
{
    return 0;
}

int mosal_ioctl_open(void)
{
    return 0;
}

/* A user's verbs program, which obeys the lines of its input and answers each with a pid. It fails
 * if it notices the helper's start. */
#include "../cli/programs/user_program.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BURST = 8,
};

static struct ibv_cq *cq;
static struct ibv_qp *qp;
static atomic_int disturbances;

static void note_fork(void)
{
    disturbances++;
}

static void note_signal(int number)
{
    (void)number;
    disturbances++;
}

static void open_device(void)
{
    disturbances = 0;
    struct ibv_device **devices = ibv_get_device_list(NULL);
    REQUIRE(devices && devices[0]);
    struct ibv_context *context = ibv_open_device(devices[0]);
    REQUIRE(context);
    ibv_free_device_list(devices);
    REQUIRE(disturbances == 0);
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);

    struct ibv_pd *pd = ibv_alloc_pd(context);
    cq = ibv_create_cq(context, 2 * BURST, NULL, NULL, 0);
    REQUIRE(pd && cq);
    struct ibv_qp_init_attr init = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = {.max_send_wr = BURST, .max_recv_wr = BURST},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };
    qp = ibv_create_qp(pd, &init);
    REQUIRE(qp);
    struct ibv_port_attr port;
    REQUIRE(ibv_query_port(context, PORT, &port) == 0);
    connect_qp(qp, port.lid, qp->qp_num);
}

static void send_burst(void)
{
    for (int i = 0; i < BURST; i++) {
        struct ibv_send_wr send = {.opcode = IBV_WR_SEND};
        struct ibv_recv_wr receive = {.num_sge = 0};
        struct ibv_send_wr *bad_send = NULL;
        struct ibv_recv_wr *bad_receive = NULL;
        REQUIRE(ibv_post_recv(qp, &receive, &bad_receive) == 0);
        REQUIRE(ibv_post_send(qp, &send, &bad_send) == 0);
    }
    for (int left = 2 * BURST; left > 0;) {
        struct ibv_wc wc;
        const int found = ibv_poll_cq(cq, 1, &wc);
        REQUIRE(found == 0 || (found == 1 && wc.status == IBV_WC_SUCCESS));
        left -= found;
        if (!found)
            sched_yield();
    }
}

static void *spin(void *argument)
{
    for (;;)
        sched_yield();
    return argument;
}

/* As on a kernel before 5.3, for the helper too. */
static void forbid_pidfd(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof steps[0], steps};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* The child takes over the input, and the parent sleeps until it is killed. */
static void hand_over_to_child(void)
{
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        return;
    for (;;)
        pause();
}

static void obey(const char *line, char **argv)
{
    pthread_t thread;
    if (strcmp(line, "open\n") == 0)
        open_device();
    else if (strcmp(line, "fork\n") == 0)
        hand_over_to_child();
    else if (strcmp(line, "exec\n") == 0)
        REQUIRE(execv(argv[0], argv) == 0);
    else if (strcmp(line, "spin\n") == 0)
        REQUIRE(pthread_create(&thread, NULL, spin, NULL) == 0 && pthread_detach(thread) == 0);
    else if (strcmp(line, "forbid-pidfd\n") == 0)
        forbid_pidfd();
    else if (strcmp(line, "adopt-orphans\n") == 0)
        REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    else
        REQUIRE(strcmp(line, "talk\n") == 0 || strcmp(line, "rest\n") == 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    REQUIRE(pthread_atfork(note_fork, note_fork, note_fork) == 0);
    REQUIRE(signal(SIGCHLD, note_signal) != SIG_ERR);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (char line[32] = "";;) {
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        while (strcmp(line, "talk\n") == 0 && poll(&input, 1, 2) == 0)
            send_burst();
        if (!fgets(line, sizeof line, stdin))
            return EXIT_SUCCESS;
        obey(line, argv);
    }
}

/* Messages between agents: order, bulk, losses and who is let in. Each case is a process with a
 * network of its own, in which the nodes differ by their ports. */
#include "core/system.h"
#include "sched/mesh/parts.h"
#include "support/check.h"
#include "support/network.h"
#include "support/process.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    NODES = 6,
    FIRST_PORT = 9000,
    TYPE = 0x123,
};

struct node {
    struct mesh *mesh;
    uint32_t sent[NODES];
    uint32_t received[NODES];
    uint32_t given_back;
    uint32_t first_given_back;
    unsigned meetings;
    unsigned losses;
    unsigned drains;
    uint64_t incarnation;
    char why[FAILURE_SIZE];
};

static struct node nodes[NODES];
static uint8_t payload[MESH_LONGEST_MESSAGE];

static const char *name_of(int index)
{
    static char names[NODES][MESH_NODE_SIZE];
    snprintf(names[index], MESH_NODE_SIZE, "127.0.0.1:%d", FIRST_PORT + index);
    return names[index];
}

static uint32_t number_in(const struct mesh_message *message)
{
    uint32_t number = 0;
    CHECK_EQ(message->type, TYPE);
    CHECK_GE(message->length, sizeof number);
    memcpy(&number, message->bytes, sizeof number);
    CHECK(!memcmp(message->bytes + 4, payload + 4, message->length - 4));
    return number;
}

static void receive(void *owner, const struct mesh_message *message)
{
    int from = 0;
    while (strcmp(name_of(from), message->node) != 0)
        CHECK(++from < NODES);
    CHECK_EQ(number_in(message), ((struct node *)owner)->received[from]++);
}

static void meet(void *owner, const char *name, uint64_t incarnation)
{
    struct node *const node = owner;
    CHECK(mesh_is_node(name));
    node->meetings++;
    node->incarnation = incarnation;
}

static void give_back(void *owner, const struct mesh_message *message)
{
    struct node *const node = owner;
    if (!node->given_back)
        node->first_given_back = number_in(message);
    CHECK_EQ(number_in(message), node->first_given_back + node->given_back++);
}

static void lose(void *owner, const char *name, const char *why)
{
    struct node *const node = owner;
    CHECK(mesh_is_node(name));
    node->losses++;
    snprintf(node->why, sizeof node->why, "%s", why);
}

static void drained(void *owner, const char *name)
{
    struct node *const node = owner;
    CHECK_LE(mesh_backlog(node->mesh, name), MESH_FULL_BACKLOG / 2);
    node->drains++;
}

static char key_file[64];

static bool is_on_roce(void)
{
    const char *const backend = getenv("ANYVERBS_BACKEND");
    return backend && strcmp(backend, "roce") == 0;
}

static struct mesh *try_to_open(int index, struct mesh_options options)
{
    struct node *const node = &nodes[index];
    options.port = (uint16_t)(FIRST_PORT + index);
    options.key_file = is_on_roce() ? key_file : NULL;
    if (!options.patience)
        options.patience = 60 * AV_SECOND;
    const struct mesh_handlers handlers = {node, receive, meet, give_back, lose, drained};
    return mesh_open(&options, &handlers, node->why, sizeof node->why);
}

static void open_node(int index, struct mesh_options options)
{
    nodes[index].mesh = try_to_open(index, options);
    if (!nodes[index].mesh)
        FAIL("%s", nodes[index].why);
}

static void open_nodes(int count, struct mesh_options options)
{
    for (int i = 0; i < count; i++)
        open_node(i, options);
}

static void send_to(int from, const char *name, int to, size_t length)
{
    memcpy(payload, &nodes[from].sent[to], sizeof(uint32_t));
    nodes[from].sent[to]++;
    CHECK_EQ(mesh_send(nodes[from].mesh, name, TYPE, payload, length), 0);
}

static void send_next(int from, int to, size_t length)
{
    send_to(from, name_of(to), to, length);
}

/* It works only on a mesh that has asked for it, so a lost wake-up hangs the case. */
static void turn(void)
{
    struct pollfd watched[NODES];
    av_time deadline = av_clock() + 20 * AV_MILLISECOND;
    for (int i = 0; i < NODES; i++) {
        struct mesh *const mesh = nodes[i].mesh;
        watched[i] = (struct pollfd){.fd = mesh ? mesh_fd(mesh) : -1, .events = POLLIN};
        if (mesh && mesh_deadline(mesh) < deadline)
            deadline = mesh_deadline(mesh);
    }
    const av_time now = av_clock();
    const struct timespec wait = av_timespec(deadline > now ? deadline - now : 0);
    CHECK_SYS(ppoll(watched, NODES, &wait, NULL));
    for (int i = 0; i < NODES; i++)
        if (nodes[i].mesh && (watched[i].revents || mesh_deadline(nodes[i].mesh) <= av_clock()))
            mesh_work(nodes[i].mesh);
}

#define RUN_UNTIL(condition)                                        \
    for (const int64_t end = test_deadline(); !(condition); turn()) \
    CHECK(test_now_ns() < end)

static bool has_all_arrived(void)
{
    for (int from = 0; from < NODES; from++) {
        if (nodes[from].losses)
            FAIL("node %d lost a peer: %s", from, nodes[from].why);
        for (int to = 0; to < NODES; to++)
            if (nodes[from].sent[to] != nodes[to].received[from])
                return false;
    }
    return true;
}

static void expect_why(int index, const char *words)
{
    if (!strstr(nodes[index].why, words))
        FAIL("'%s' lacks '%s'", nodes[index].why, words);
}

static void use_key(const char *secret)
{
    const int fd = CHECK_SYS(memfd_create("key", 0));
    CHECK_SYS(fchmod(fd, 0600));
    CHECK_SYS(write(fd, secret, strlen(secret)));
    snprintf(key_file, sizeof key_file, "/proc/self/fd/%d", fd);
    if (!is_on_roce())
        setenv("ANYVERBS_KEY_FILE", key_file, 1);
}

/* A process that sends node 0 one message, and then serves for good. */
static pid_t start_node(int index, const char *secret)
{
    const pid_t child = test_fork();
    if (child)
        return child;
    if (secret)
        use_key(secret);
    memset(nodes, 0, sizeof nodes);
    open_node(index, (struct mesh_options){0});
    send_next(index, 0, 4);
    while (!secret || !nodes[index].losses)
        turn();
    expect_why(index, "no agent with this key");
    CHECK_EQ(nodes[index].given_back, 1);
    _exit(0);
}

/* A process's threads must not have begun when it forks. */
static pid_t prepare_node(int index, const char *secret)
{
    const pid_t child = test_fork();
    if (child == 0) {
        raise(SIGSTOP);
        test_expect_success(start_node(index, secret));
        _exit(0);
    }
    CHECK_SYS(waitpid(child, NULL, WUNTRACED));
    return child;
}

static void test_order(void)
{
    enum {
        FULL = FRAME_BYTES - FRAME_HEADER_BYTES - TAG_BYTES
    };
    static const size_t lengths[] = {4, FULL - 1, FULL, FULL + 1, 9, 2 * FULL, 20 * FULL + 3, 5};
    open_nodes(3, (struct mesh_options){0});
    /* All dial at once, so their connections cross. */
    for (size_t i = 0; i < TEST_COUNT(lengths); i++)
        for (int pair = 0; pair < 9; pair++)
            send_next(pair / 3, pair % 3, lengths[i]);
    send_next(0, 1, MESH_LONGEST_MESSAGE);
    RUN_UNTIL(has_all_arrived());
    CHECK_EQ(mesh_send(nodes[0].mesh, name_of(1), TYPE, payload, sizeof payload + 1), -EMSGSIZE);
    CHECK_EQ(mesh_send(nodes[0].mesh, name_of(1), 1, payload, 4), -EINVAL);
    CHECK_EQ(mesh_send(nodes[0].mesh, "127.0.0.1:7411", TYPE, payload, 4), -EINVAL);
}

static void test_bulk(void)
{
    enum {
        PIECE = 256 << 10,
        PIECES = 128
    };
    open_nodes(2, (struct mesh_options){0});
    while (nodes[0].sent[1] < PIECES) {
        const unsigned drains = nodes[0].drains;
        while (mesh_backlog(nodes[0].mesh, name_of(1)) < MESH_FULL_BACKLOG)
            send_next(0, 1, PIECE);
        RUN_UNTIL(nodes[0].drains > drains);
    }
    RUN_UNTIL(has_all_arrived());
    CHECK_EQ(nodes[1].incarnation, mesh_incarnation(nodes[0].mesh));
}

static size_t count_links(int index, bool only_closing)
{
    size_t count = 0;
    for (const struct peer *peer = nodes[index].mesh->peers; peer; peer = peer->next)
        for (const struct link *link = peer->links; link; link = link->next)
            count += !only_closing || link->wants_goodbye;
    return count;
}

static void send_all_to_all(uint64_t *seed)
{
    for (int pair = 0; pair < NODES * NODES; pair++)
        send_next(pair / NODES, pair % NODES, test_random(seed) % 9 ? 4 : 700000);
    RUN_UNTIL(has_all_arrived());
}

static void test_idle_links_close_without_loss(void)
{
    enum {
        MOST_LINKS = 2
    };
    open_nodes(NODES, (struct mesh_options){.most_links = MOST_LINKS});
    uint64_t seed = 1;
    for (int round = 0; round < 6; round++) {
        /* These meet the goodbyes on their way. */
        send_all_to_all(&seed);
        RUN_UNTIL(count_links(0, true) || count_links(0, false) <= MOST_LINKS);
    }
    for (int i = NODES - 1; i >= 0; i--)
        RUN_UNTIL(count_links(i, false) <= MOST_LINKS);
    const unsigned meetings = nodes[0].meetings;
    send_all_to_all(&seed);
    CHECK_GE(nodes[0].meetings - meetings, NODES - 1 - MOST_LINKS);
}

static void test_nobody_listens(void)
{
    open_nodes(1, (struct mesh_options){0});
    CHECK(!try_to_open(0, (struct mesh_options){0}));
    expect_why(0, "another agent");
    for (int i = 0; i < 3; i++)
        send_next(0, 1, 100);
    RUN_UNTIL(nodes[0].losses);
    expect_why(0, "no agent");
    CHECK_EQ(nodes[0].given_back, 3);
    RUN_UNTIL(mesh_deadline(nodes[0].mesh) == AV_NEVER);
}

static void test_another_address_of_a_node(void)
{
    open_nodes(2, (struct mesh_options){0});
    send_to(0, "127.0.0.9:9001", 1, 4);
    send_to(0, "127.0.0.9:9001", 1, 4);
    send_to(0, "127.0.0.9:9000", 0, 4);
    RUN_UNTIL(has_all_arrived());
}

static void test_silent_node(void)
{
    open_node(0, (struct mesh_options){.patience = AV_SECOND * (av_time)test_time_scale()});
    open_node(1, (struct mesh_options){0});
    send_next(0, 1, 4);
    RUN_UNTIL(has_all_arrived());
    const struct link *const link = nodes[0].mesh->peers->links;
    RUN_UNTIL(link->confirmed == 1);
    const av_time heard = link->heard;
    RUN_UNTIL(nodes[0].losses || link->heard > heard);
    CHECK_EQ(nodes[0].losses, 0);

    struct mesh *const silent = nodes[1].mesh;
    nodes[1].mesh = NULL;
    for (int i = 0; i < 20; i++)
        send_next(0, 1, 4);
    RUN_UNTIL(nodes[0].losses);
    expect_why(0, "silent");
    CHECK_EQ(nodes[0].first_given_back, 1 + WINDOW);
    CHECK_EQ(nodes[0].given_back, 20 - WINDOW);

    nodes[1].mesh = silent;
    RUN_UNTIL(nodes[1].losses);
    CHECK_LE(nodes[1].received[0], 1 + WINDOW);
    nodes[0].sent[1] = nodes[1].received[0];
    nodes[0].losses = nodes[1].losses = 0;
    send_next(0, 1, 4);
    RUN_UNTIL(has_all_arrived());
}

static void test_restart(void)
{
    const pid_t lives[] = {prepare_node(1, NULL), prepare_node(1, NULL)};
    open_nodes(1, (struct mesh_options){0});
    uint64_t incarnation = 0;
    for (unsigned life = 0; life < TEST_COUNT(lives); life++) {
        nodes[0].received[1] = 0;
        CHECK_SYS(kill(lives[life], SIGCONT));
        RUN_UNTIL(nodes[0].received[1]);
        CHECK(nodes[0].incarnation > incarnation);
        incarnation = nodes[0].incarnation;
        CHECK_SYS(kill(lives[life], SIGKILL));
        RUN_UNTIL(nodes[0].losses == life + 1);
    }
}

static void test_strangers(void)
{
    const pid_t stranger = prepare_node(2, "a secret that is not the right one");
    open_nodes(2, (struct mesh_options){0});
    memcpy(nodes[1].mesh->user, "somebody", sizeof "somebody");
    send_next(1, 0, 4);
    RUN_UNTIL(nodes[1].losses);
    expect_why(1, "and this one for 'somebody'");

    CHECK_SYS(kill(stranger, SIGCONT));
    int status = -1;
    RUN_UNTIL(waitpid(stranger, &status, WNOHANG) == stranger);
    CHECK_EQ(status, 0);
    CHECK_EQ(nodes[0].meetings + nodes[0].received[1] + nodes[0].received[2], 0);
}

static struct link *link_to(int from, int to)
{
    const struct peer *const peer = peer_find(nodes[from].mesh, name_of(to));
    return peer ? peer->links : NULL;
}

/* Node 1 plays one that has no key: it skips the proof, and sends its frames bare. */
static void test_caller_that_proves_nothing(void)
{
    open_nodes(2, (struct mesh_options){0});
    nodes[1].mesh->key = NULL;
    for (int i = 0; i < 3; i++)
        send_next(1, 0, 4);
    RUN_UNTIL(nodes[1].losses);
    RUN_UNTIL(!link_to(0, 1));
    CHECK_EQ(nodes[0].meetings + nodes[0].received[1] + nodes[0].losses, 0);
}

static void test_listener_that_proves_nothing(void)
{
    open_nodes(2, (struct mesh_options){0});
    nodes[1].mesh->key = NULL;
    send_next(0, 1, 4);
    RUN_UNTIL(nodes[0].losses);
    CHECK_EQ(nodes[0].given_back, 1);
    CHECK_EQ(nodes[0].meetings + nodes[1].received[0], 0);
}

static void test_one_host_has_few_unproved_links(void)
{
    open_nodes(2, (struct mesh_options){.patience = 3600 * AV_SECOND});
    nodes[1].mesh->key = NULL;
    const struct link *link = NULL;
    for (int i = 0; i <= MOST_UNPROVED_LINKS_OF_HOST; i++) {
        link = link_dial(peer_find_or_add(nodes[1].mesh, name_of(0)));
        RUN_UNTIL(link->state != LINK_DIALING);
    }
    CHECK_EQ(nodes[1].meetings, MOST_UNPROVED_LINKS_OF_HOST);
    CHECK(strstr(link->failure, "refuses"));
    CHECK_EQ(nodes[0].meetings + nodes[0].losses, 0);
}

/* As when two dials cross, and only the other node's gets through. */
static void test_rejection_spares_an_open_link(void)
{
    open_nodes(2, (struct mesh_options){0});
    send_next(1, 0, 4);
    RUN_UNTIL(has_all_arrived());
    memcpy(nodes[1].mesh->user, "somebody", sizeof "somebody");
    struct peer *const peer = link_to(0, 1)->peer;
    peer->sender = link_dial(peer);
    send_next(0, 1, 4);
    RUN_UNTIL(has_all_arrived());
    CHECK_EQ(nodes[0].meetings, 1);
}

static void test_changed_hello(void)
{
    open_nodes(2, (struct mesh_options){0});
    send_next(1, 0, 4);
    RUN_UNTIL(link_to(0, 1));
    link_to(0, 1)->their_hello.session ^= 1;
    RUN_UNTIL(nodes[1].losses);
    CHECK_EQ(nodes[0].meetings + nodes[0].received[1], 0);
}

static void test_replayed_frame(void)
{
    enum {
        LENGTH = 100
    };
    open_nodes(2, (struct mesh_options){0});
    send_next(1, 0, LENGTH);
    RUN_UNTIL(has_all_arrived());
    struct link *const link = link_to(1, 0);
    const uint8_t *const sent = link->frames + (size_t)QUEUE_DEPTH * FRAME_BYTES;
    const size_t length = FRAME_HEADER_BYTES + LENGTH + TAG_BYTES;
    CHECK(!memmem(sent, length, payload + 4, 16));
    link_post_proof(link, sent, length);
    RUN_UNTIL(nodes[0].losses);
    expect_why(0, "not sealed with the key");
    CHECK_EQ(nodes[0].received[1], 1);
}

static void test_no_key(void)
{
    unsetenv("ANYVERBS_KEY_FILE");
    CHECK(!try_to_open(0, (struct mesh_options){0}));
    expect_why(0, "--key-file");
}

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
        const char *backend;
    } cases[] = {
        {"order", test_order, "udp"},
        {"order", test_order, "tcp"},
        {"order", test_order, "auto"},
        {"bulk", test_bulk, "udp"},
        {"idle links", test_idle_links_close_without_loss, "udp"},
        {"nobody listens", test_nobody_listens, "auto"},
        {"another address", test_another_address_of_a_node, "auto"},
        {"silent node", test_silent_node, "udp"},
        {"restart", test_restart, "udp"},
        {"strangers", test_strangers, "shm"},
        {"strangers", test_strangers, "auto"},
        {"order", test_order, "roce"},
        {"idle links", test_idle_links_close_without_loss, "roce"},
        {"strangers", test_strangers, "roce"},
        {"caller", test_caller_that_proves_nothing, "roce"},
        {"listener", test_listener_that_proves_nothing, "roce"},
        {"unproved links", test_one_host_has_few_unproved_links, "roce"},
        {"rejection", test_rejection_spares_an_open_link, "roce"},
        {"changed hello", test_changed_hello, "roce"},
        {"replay", test_replayed_frame, "roce"},
        {"no key", test_no_key, "shm"},
    };
    const char *const why = test_network_isolate();
    if (why)
        test_skip(why);
    uint64_t seed = 7;
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (uint8_t)test_random(&seed);
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        if (test_fork())
            continue;
        test_note("%s, on %s", cases[i].name, cases[i].backend);
        CHECK(!test_network_isolate());
        setenv("ANYVERBS_BACKEND", cases[i].backend, 1);
        use_key("the secret that the nodes share");
        const size_t threads = test_count_threads();
        cases[i].run();
        for (int node = 0; node < NODES; node++)
            mesh_close(nodes[node].mesh);
        WAIT_WHILE(test_count_threads() > threads)
        test_sleep_ms(5);
        return 0;
    }
    for (size_t i = 0; i < TEST_COUNT(cases); i++)
        test_expect_success(-1);
    return 0;
}

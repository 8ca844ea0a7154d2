/* The benchmark's command line, and what a client says to its server. */
#include "files.h"

#include "control/channel.h"
#include "control/worker.h"
#include "measure/connecting.h"
#include "options.h"
#include "playpen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_WORDS = 8
};

static struct worker worker;

static void read_options(char **words)
{
    struct options options;
    parse_options(words, &options);
    EXPECT(options.size_count <= MAX_SIZES && options.backend_count <= MAX_BACKENDS);
    EXPECT(options.rounds >= 1 && options.rounds <= MAX_ROUNDS);
    for (size_t i = 1; i < options.size_count; i++)
        EXPECT(options.sizes[i - 1] < options.sizes[i]);
    if (options.size_count > 0)
        target_reached("bench options");
}

void play_bench_options(void)
{
    static const char *const names[] = {"--suite=",
                                        "--backend=",
                                        "--operation=",
                                        "--api=",
                                        "--compare=",
                                        "--rounds=",
                                        "--time=",
                                        "--time-limit=",
                                        "--loss=",
                                        "--port=",
                                        "--link-rate=",
                                        "--link-queue=",
                                        "--senders=",
                                        "--qps=",
                                        "--processes=",
                                        "--csv=",
                                        "--plots=",
                                        "--plot-format=",
                                        "--listen=",
                                        "--interface=",
                                        "--fragment-size=",
                                        "--serve",
                                        "--quick",
                                        "--loopback",
                                        "--size",
                                        "--",
                                        "-",
                                        ""};
    static const char *const values[] = {"",    "8",    "64K", ",1M",  ",0",   "0.5", "tcp", "all",
                                         "svg", "send", "ucx", "vapi", "help", ",",   NULL};
    char *words[MOST_WORDS + 1] = {0};
    for (unsigned i = 0, count = 1 + input_below(MOST_WORDS) * input_either(); i < count; i++)
        words[i] = playpen_text(input_below(4) == 0 ? "--size=" : ONE_OF(names), values);
    (void)playpen_call(read_options, words);
}

static void be_client(char **words)
{
    (void)words;
    struct job job = {
        .transport = input_either() ? VIA_VERBS : input_below(TRANSPORT_COUNT),
        .pattern = input_below(PATTERN_COUNT),
        .operation = input_below(OPERATION_COUNT),
        .size = (uint32_t)input_near(8),
        .duration_ms = (uint32_t)input_near(1),
        .active_qps = (uint32_t)input_near(1),
        .idle_qps = (uint32_t)input_near(0),
        .time_limit_s = (uint32_t)input_near(1),
        .settings = {"tcp", "", "64K"},
    };
    job_send(worker.channel, &job);
    if (input_rarely())
        send_message(worker.channel, MESSAGE_FAILED, "a\nreason", input_below(9));
    send_bytes(worker.channel, (uint8_t[GID_SIZE]){0}, GID_SIZE);
    for (unsigned i = 0; i < 4; i++)
        send_number(worker.channel, input_near(1));
}

static void be_server(char **words)
{
    (void)words;
    job_receive(worker.channel, &worker.job);
    EXPECT(job_is_possible(&worker.job) && worker.job.size <= MAX_MESSAGE_SIZE);
    (void)receive_rdma_address(&worker, worker.channel);
    target_reached("bench job");
}

/* Runs one end, which hears these bytes. Returns the length of what it says, in their place. */
static size_t converse(void (*end)(char **), uint8_t *bytes, size_t length, size_t room)
{
    struct scoreboard board = {.has_verdict = ATOMIC_FLAG_INIT};
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    EXPECT(write(ends[1], bytes, length) == (ssize_t)length && shutdown(ends[1], SHUT_WR) == 0);
    worker = (struct worker){.channel = ends[0]};
    worker_begin(&worker, &board);
    (void)playpen_call(end, NULL);
    if (board.outcome.status != STATUS_PENDING)
        expect_one_line(board.outcome.why.text, strlen(board.outcome.why.text));
    const ssize_t said = recv(ends[1], bytes, room, MSG_DONTWAIT);
    EXPECT(said > 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
    return (size_t)said;
}

void play_bench_job(void)
{
    uint8_t bytes[1024];
    /* A server that hears nothing still says its version, which the client waits for. */
    size_t length = converse(be_server, bytes, 0, sizeof bytes);
    length = converse(be_client, bytes, length, sizeof bytes);
    if (input_either())
        input_spoil(bytes, length);
    (void)converse(be_server, bytes, input_garble(bytes, length), sizeof bytes);
}

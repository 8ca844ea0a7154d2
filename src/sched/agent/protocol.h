/* Requests to an agent, from the command or from another agent, and their replies.
 *
 * On the local socket, each has a 32-bit length before it:
 *     request   version, number, operation, node to pass it on to or "", fields
 *     reply     version, number, verdict, fields
 * Between agents they are the same, with no length and no node. */
#ifndef AV_SCHED_AGENT_PROTOCOL_H
#define AV_SCHED_AGENT_PROTOCOL_H

#include "sched/agent/record.h"

#include <sys/socket.h>
#include <sys/un.h>

enum {
    PROTOCOL_VERSION = 1,
    MESSAGE_REQUEST = 0x100,
    MESSAGE_REPLY = 0x101,

    NODE_NAME_SIZE = 65,
    MOST_LAUNCH_BYTES = 4 << 20,
    MOST_FRAME_BYTES = MOST_LAUNCH_BYTES + (64 << 10),
    MOST_CHECKPOINTED_JOBS = 1024,
    OUTPUT_PIECE = 256 << 10,
    RECORDS_IN_A_PAGE = 1000,
};

/* The fields of the request, and after the arrow those of its reply. These numbers travel. */
enum operation {
    /* From the command, to its own agent. */
    ASK_NODES,      /* -> nodes, this one first */
    ASK_SUBMIT,     /* node or "", command, launch -> id, why it has not started yet or "" */
    ASK_MIGRATE,    /* node, record -> text */
    ASK_CHECKPOINT, /* path, whether to stop, records -> text */
    ASK_RESTORE,    /* path, node or "", whether to force -> text */

    /* To any agent. */
    ASK_DESCRIBE = 0x20, /* -> node */
    ASK_JOBS,            /* id to go on after, or "" -> a page of records */
    ASK_GET_POLICY,      /* -> name, text */
    ASK_CHECK_POLICY,    /* origin, text -> generation of the one in force */
    ASK_SET_POLICY,      /* origin, text, generation -> generation of the one in force */
    ASK_GIVE_UP,         /* id, the node that it is on */

    /* To a job's node: id, ... -> record, ... */
    ASK_FIND = 0x40,
    ASK_CANCEL,
    ASK_SUSPEND,
    ASK_RESUME,
    ASK_OUTPUT, /* two offsets -> two pieces, whether they are the last, bytes dropped */

    /* From another agent. */
    ASK_PING = 0x60,
    ASK_START,  /* record, the earliest incarnation that may have had it, launch -> record */
    ASK_REPORT, /* record */
    ASK_SYNC,   /* member, digest of members, generation -> generation, policy or "", members */
};

enum verdict {
    VERDICT_DONE,
    VERDICT_REFUSED,     /* why */
    VERDICT_UNREACHABLE, /* why; the request may have arrived */
    VERDICT_UNDELIVERED, /* why; it surely did not */
    VERDICT_ELSEWHERE,   /* the job's record */
    VERDICT_UNKNOWN,     /* no such job; after a start, why not */
    VERDICT_ACCEPTED,    /* id; the job is recorded, and another reply follows */
};

enum {
    REASON_SIZE = 2048
};

struct member_card {
    char address[MESH_NODE_SIZE];
    char name[NODE_NAME_SIZE];
    char hostname[NODE_NAME_SIZE];
    uint64_t incarnation;
    uint64_t silent_since; /* calendar time; 0 while it is reachable */
};

void put_member(struct field_writer *writer, const struct member_card *card);
void take_member(struct field_reader *reader, struct member_card *card);

/* These numbers travel. */
enum criu_verdict {
    CRIU_UNKNOWN,
    CRIU_FAILS,
    CRIU_WORKS,
};

struct node_view {
    struct member_card card;
    double cpus, load, pressure, available_bytes, age; /* NAN if unknown */
    /* The rest comes only from the node itself. */
    char policy[NODE_NAME_SIZE];
    enum criu_verdict criu;
    char why_not[JOB_TEXT_SIZE];
};

void put_node_view(struct field_writer *writer, const struct node_view *view);
void take_node_view(struct field_reader *reader, struct node_view *view);

void take_text_into(struct field_reader *reader, char *text, size_t size);
/* Letters, digits and, but at its start, the signs; it must fit in `size` bytes. */
bool is_word(const char *text, const char *signs, size_t size);

/* The abstract address of this user's agent. Returns its length. */
socklen_t agent_address(struct sockaddr_un *address);
/* Returns a socket, or a negative errno. */
int connect_to_agent(void);
/* (uid_t)-1 if it can't be told. */
uid_t user_at_other_end(int socket);

#endif

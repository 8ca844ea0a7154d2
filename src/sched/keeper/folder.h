/* A job's folder: the record of its state, and the sockets at which its keeper listens. */
#ifndef SCHED_KEEPER_FOLDER_H
#define SCHED_KEEPER_FOLDER_H

#include "control/message.h"
#include "sched/keeper/basics.h"

/* It is locked for as long as a keeper lives, and written in place, which a full disk allows. */
#define RECORD_FILE "keeper-state"
/* The keeper rings each connection after a change, and takes a `struct wish` from it. */
#define WATCH_SOCKET "keeper-watch"
/* One call for each connection, in the messages of control/message.h. */
#define CALL_SOCKET "keeper-calls"
/* CRIU's files, on their way to or from an image. */
#define IMAGE_FOLDER "keeper-image"

struct record {
    bool has_begun;
    struct keeper_state state;
    pid_t root; /* the keeper's child; 0 until there is one */
    char control_name[AV_CONTROL_LONGEST_NAME + 1];
};

enum wish_kind {
    WISH_SIGNAL = 1,
    WISH_SUSPEND,
    WISH_RESUME,
};

struct wish {
    uint8_t kind, signal;
};

/* Beyond those that the keeper passes on to the job's processes. The first two are followed by a
 * byte that bears the image's descriptor, and their `number` is the seconds. */
enum call_kind {
    CALL_DUMP = 0x100, /* the text is the label; the answer's is the image's size */
    CALL_RESTORE,      /* the answer's text is the label */
    CALL_RETIRE,
};

int record_write(int fd, const struct record *record);
/* An empty file has not begun. One that makes no sense is of a lost job. */
struct record record_read(int fd);
/* -EBUSY: a keeper has it. The lock goes with the descriptor's last copy. */
int record_lock(int fd);
bool record_is_locked(int fd);
/* A job that is not over and has no keeper is lost. -ENOENT: there is no record. */
int record_of_folder(const char *path, struct record *record);

/* These return a descriptor, or a negative errno. */
int folder_open(const char *path);
int folder_listen(int folder, const char *name, int type);
int folder_connect(int folder, const char *name, int type);

int send_descriptor(int socket, int fd);
/* Returns it, or a negative errno. */
int receive_descriptor(int socket);

#endif

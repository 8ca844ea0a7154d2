#include "core/system.h"
#include "sched/moves/shared.h"
#include "tool/arrays.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* The reader asks for each piece, so a slow disk at its end holds the sender back. */
enum {
    PIECE_BYTES = 512 << 10,
    PIECES_AHEAD = 4,
};

struct offer {
    struct offer *next;
    char name[NAME_SIZE];
    int file;
};

void put_image(struct field_writer *writer, const struct image *image)
{
    put_text(writer, image->node);
    put_text(writer, image->offer);
    put_u64(writer, image->offset);
    put_u64(writer, image->length);
}

void take_image(struct field_reader *reader, struct image *image)
{
    take_text_into(reader, image->node, sizeof image->node);
    take_text_into(reader, image->offer, sizeof image->offer);
    image->offset = take_u64(reader);
    image->length = take_u64(reader);
}

void image_offer(struct moves *moves, const char *name, int file)
{
    struct offer *const offer = allocate(1, sizeof *offer);
    *offer = (struct offer){.next = moves->offers, .file = file};
    snprintf(offer->name, sizeof offer->name, "%s", name);
    moves->offers = offer;
}

static struct offer **find_offer(struct moves *moves, const char *name)
{
    struct offer **place = &moves->offers;
    while (*place && strcmp((*place)->name, name) != 0)
        place = &(*place)->next;
    return place;
}

void image_withdraw(struct moves *moves, const char *name)
{
    struct offer **const place = find_offer(moves, name);
    struct offer *const offer = *place;
    if (!offer)
        return;
    *place = offer->next;
    close(offer->file);
    free(offer);
}

void serve_read(struct request *request)
{
    struct image piece;
    take_image(&request->arguments, &piece);
    request->arguments.is_bad |= piece.length > PIECE_BYTES || piece.offset > INT64_MAX;
    if (!request_is_sound(request))
        return;
    const struct offer *const offer = *find_offer(request->moves, piece.offer);
    if (!offer) {
        request_refuse(request, "it no longer has the image");
        return;
    }
    const int file = fcntl(offer->file, F_DUPFD_CLOEXEC, 0);
    struct field_writer results = {.bytes = allocate(piece.length + 1, 1), .length = piece.length};
    task_leave(request->task);
    const long length =
        av_system_result(pread(file, results.bytes, piece.length, (off_t)piece.offset));
    close(file);
    task_enter(request->task);
    /* The mesh would drop a reply beyond its limit. */
    while (mesh_backlog(agent_mesh(request->moves->agent), request->node) >
           MESH_LONGEST_BACKLOG / 2)
        task_sleep(request->task, RETRY_INTERVAL / 10);
    if (length == (long)piece.length)
        request_grant(request, &results);
    else
        request_refuse(request, "can't read the image: %s",
                       length < 0 ? strerror((int)-length) : "it is cut off");
    free(results.bytes);
}

static struct image piece_of(const struct image *image, uint64_t index)
{
    struct image piece = *image;
    const uint64_t left = image->length - index * PIECE_BYTES;
    piece.offset += index * PIECE_BYTES;
    piece.length = left < PIECE_BYTES ? left : PIECE_BYTES;
    return piece;
}

static int store_piece(struct call *call, uint64_t length, int sink, uint32_t *checksum,
                       struct keeper_why *why)
{
    if (!call_wait(call, av_clock() + STEP_LIMIT) || call->results.left != length) {
        explain(why, "%s",
                call->has_succeeded ? "a piece of the image is cut off" : call->why.text);
        return -EREMOTEIO;
    }
    task_leave(call->task);
    if (checksum)
        *checksum = (uint32_t)crc32_z(*checksum, call->results.bytes, length);
    const int error = av_write_quietly(sink, call->results.bytes, length);
    task_enter(call->task);
    if (error)
        explain(why, "can't write the image: %s", strerror(-error));
    return error;
}

int image_fetch(struct moves *moves, struct task *task, const struct image *image, int sink,
                uint32_t *checksum, struct keeper_why *why)
{
    struct call calls[PIECES_AHEAD] = {{0}};
    const uint64_t count = image->length / PIECE_BYTES + (image->length % PIECE_BYTES != 0);
    int error = 0;
    for (uint64_t stored = 0, asked = 0; !error && stored < count; stored++) {
        for (; asked < count && asked < stored + PIECES_AHEAD; asked++) {
            const struct image piece = piece_of(image, asked);
            struct field_writer arguments = {0};
            put_image(&arguments, &piece);
            call_begin(moves, task, &calls[asked % PIECES_AHEAD], image->node, VERB_READ,
                       &arguments);
        }
        error = store_piece(&calls[stored % PIECES_AHEAD], piece_of(image, stored).length, sink,
                            checksum, why);
    }
    for (size_t i = 0; i < PIECES_AHEAD; i++)
        call_end(&calls[i]);
    return error;
}

/* Point-to-point calls between pairs of ranks, and every way to complete them. */
#include "mpi_expect.h"

static int peer;

static void blocking(void)
{
    static char room[2 * LONG];
    MPI_Status status;
    MPI_Datatype triple;
    MPI_Type_vector(3, 1, 2, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Buffer_attach(room, sizeof room);
    if (rank < peer) {
        MPI_Send(out, 2, triple, peer, 1, WORLD), sends(peer, 24, 0, 1);
        MPI_Send(out, LONG, MPI_CHAR, peer, 2, WORLD), sends(peer, LONG, 0, 2), has_sent(1);
        MPI_Ssend(out, 0, MPI_INT, peer, 3, WORLD), sends(peer, 0, 0, 3), has_sent(1);
        MPI_Bsend(out, LONG, MPI_CHAR, peer, 4, WORLD), sends(peer, LONG, 0, 4);
    } else {
        MPI_Recv(in, 9, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status), receives(peer, 24, 0, 1, 0);
        CHECK(status.MPI_SOURCE == peer && status.MPI_TAG == 1);
        for (int tag = 2; tag <= 4; tag++) {
            MPI_Recv(in, LONG, MPI_CHAR, peer, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
            receives(peer, tag == 3 ? 0 : LONG, 0, tag, 0);
        }
    }
    MPI_Type_free(&triple);
    MPI_Sendrecv(out, 1, MPI_INT, peer, 5, in, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &status);
    posts(1), sends(peer, 4, 0, 5), receives(peer, 4, 0, 5, 1);
    MPI_Sendrecv_replace(in, LONG, MPI_CHAR, peer, 6, peer, 6, WORLD, MPI_STATUS_IGNORE);
    posts(1), sends(peer, LONG, 0, 6), has_sent(1), receives(peer, LONG, 0, 6, 1);
}

static void with_nobody(void)
{
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Ssend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(out, LONG, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

/* Only the last of the three is active. */
static int try_to_complete(int way, MPI_Request requests[3], MPI_Status *statuses)
{
    int flag = 0;
    int places[3];
    switch (way) {
    case 0:
        return !MPI_Wait(&requests[2], statuses);
    case 1:
        return !MPI_Waitall(3, requests, statuses);
    case 2:
        return !MPI_Waitany(3, requests, places, statuses);
    case 3:
        return MPI_Waitsome(3, requests, &flag, places, statuses), flag;
    case 4:
        return MPI_Test(&requests[2], &flag, statuses), flag;
    case 5:
        return MPI_Testall(3, requests, &flag, statuses), flag;
    case 6:
        return MPI_Testany(3, requests, places, &flag, statuses), flag;
    case 7:
        return MPI_Testsome(3, requests, &flag, places, statuses), flag;
    default:
        MPI_Request_get_status(requests[2], &flag, statuses);
        return flag && !MPI_Wait(&requests[2], statuses);
    }
}

static void completions(void)
{
    for (int tag = 0; tag < 18; tag++) {
        MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[3];
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[2]), posts(1);
        MPI_Send(out, 1, MPI_INT, peer, tag, WORLD), sends(peer, 4, 0, tag);
        while (!try_to_complete(tag / 2, requests, tag % 2 ? statuses : MPI_STATUSES_IGNORE))
            continue;
        receives(peer, 4, 0, tag, 1);
        CHECK(tag % 2 == 0 || statuses[tag / 2 % 4 == 1 ? 2 : 0].MPI_TAG == tag);
    }
}

static void many_at_once(void)
{
    enum {
        MANY = 200
    };
    MPI_Request requests[2 * MANY + 2];
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(&in[i], 1, MPI_INT, peer, MPI_ANY_TAG, WORLD, &requests[i]), posts(1);
    MPI_Irecv(in + MANY, LONG, MPI_CHAR, peer, 7, WORLD, &requests[2 * MANY + 1]), posts(1);
    for (int i = 0; i < MANY; i++)
        MPI_Isend(out, 1, MPI_INT, peer, i, WORLD, &requests[MANY + i]), sends(peer, 4, 0, i);
    MPI_Isend(out, LONG, MPI_CHAR, peer, 7, WORLD, &requests[2 * MANY]), sends(peer, LONG, 0, 7);
    MPI_Waitall(2 * MANY + 2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++)
        receives(peer, 4, 0, i, MANY + 1 - i);
    has_sent(1), receives(peer, LONG, 0, 7, 1);
}

static void persistent(void)
{
    MPI_Request requests[3];
    MPI_Recv_init(in, 2, MPI_INT, MPI_ANY_SOURCE, 8, WORLD, &requests[0]);
    MPI_Ssend_init(out, 2, MPI_INT, peer, 8, WORLD, &requests[1]);
    MPI_Send_init(out, 1, MPI_INT, peer, 8, WORLD, &requests[2]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests), posts(1), sends(peer, 8, 0, 8);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), receives(peer, 8, 0, 8, 1), has_sent(1);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Start(&requests[0]), posts(1);
    MPI_Start(&requests[2]), sends(peer, 4, 0, 8);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), receives(peer, 4, 0, 8, 1);
    for (int i = 0; i < 3; i++)
        MPI_Request_free(&requests[i]);
}

static void probed_freed_and_cancelled(void)
{
    MPI_Request request;
    MPI_Message first, second;
    int flag = 0;
    MPI_Issend(out, 1, MPI_INT, peer, 9, WORLD, &request), sends(peer, 4, 0, 9);
    MPI_Request_free(&request);
    MPI_Send(out, 2, MPI_INT, peer, 9, WORLD), sends(peer, 8, 0, 9);
    MPI_Mprobe(MPI_ANY_SOURCE, 9, WORLD, &first, MPI_STATUS_IGNORE), posts(1);
    while (!flag)
        MPI_Improbe(peer, 9, WORLD, &flag, &second, MPI_STATUS_IGNORE);
    posts(1);
    MPI_Mrecv(in, 2, MPI_INT, &second, MPI_STATUS_IGNORE), receives(peer, 8, 0, 9, 1);
    MPI_Imrecv(in, 2, MPI_INT, &first, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE), receives(peer, 4, 0, 9, 2);

    MPI_Irecv(in, 1, MPI_INT, peer, 999, WORLD, &request), posts(1);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int class_of(int error)
{
    MPI_Error_class(error, &error);
    return error;
}

/* An error that we raised by asking about a type would go to the world, where it is fatal. */
static void errors(void)
{
    MPI_Comm lenient;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &lenient), collective(0, BARRIER, 0, 0);
    MPI_Comm_set_errhandler(lenient, MPI_ERRORS_RETURN);
    CHECK(class_of(MPI_Send(out, 1, MPI_DATATYPE_NULL, peer, 0, lenient)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Send(out, -1, MPI_INT, peer, 0, lenient)) == MPI_ERR_COUNT);
    CHECK(class_of(MPI_Send(out, 1, MPI_INT, RANKS, 0, lenient)) == MPI_ERR_RANK);
    CHECK(class_of(MPI_Isend(out, 1, MPI_INT, peer, -7, lenient, &request)) == MPI_ERR_TAG);
    CHECK(class_of(MPI_Bcast(in, 1, MPI_INT, RANKS, lenient)) == MPI_ERR_ROOT);

    MPI_Status status;
    int bytes = 0;
    MPI_Send(out, 2, MPI_INT, peer, 0, lenient), sends(peer, 8, group_of_all(), 0);
    CHECK(class_of(MPI_Recv(in, 1, MPI_INT, peer, 0, lenient, &status)) == MPI_ERR_TRUNCATE);
    MPI_Get_count(&status, MPI_BYTE, &bytes), receives(peer, bytes, 1, 0, 0);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Send(out, 2, MPI_INT, peer, 1, lenient), sends(peer, 8, 1, 1);
    MPI_Irecv(in, 1, MPI_INT, peer, 1, lenient, &request), posts(1);
    CHECK(class_of(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE)) == MPI_ERR_IN_STATUS);
    receives(peer, bytes, 1, 1, 1);
}

static void since_mpi_4(void)
{
#if MPI_VERSION >= 4
    MPI_Request requests[2];
    MPI_Isendrecv(out, 1, MPI_INT, peer, 1, in, 1, MPI_INT, peer, 1, WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    posts(1), sends(peer, 4, 0, 1), receives(peer, 0, 0, 1, 1);
    MPI_Irecv_c(in, 3, MPI_INT, peer, 2, WORLD, &requests[0]), posts(1);
    MPI_Isend_c(out, 3, MPI_INT, peer, 2, WORLD, &requests[1]), sends(peer, 12, 0, 2);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), receives(peer, 12, 0, 2, 1);
#endif
}

int main(void)
{
    begin(MPI_THREAD_SINGLE);
    peer = rank ^ 1;
    group_of_all();
    blocking();
    with_nobody();
    completions();
    many_at_once();
    persistent();
    probed_freed_and_cancelled();
    errors();
    since_mpi_4();
    return end();
}

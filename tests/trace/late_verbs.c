/* Calls the recorder as a thread of MPI's own does that was amid verbs calls as MPI_Init returned:
 * it has seen that verbs are recorded, and its events come once the trace is MPI's. */
#include "trace/verbs.h"

#include <stdlib.h>

enum {
    NUMBER = 17
};

static void use_qp(void)
{
    static const struct av_port_name port = {.lid = 1};
    struct av_traced_qp qp;
    av_trace_connect(&qp, IBV_QPT_XRC_SEND, NUMBER, &port, &port, NUMBER);
    av_trace_lock_for_posts(av_trace_now());
    av_trace_request(&qp, &(struct av_traced_request){.is_signalled = true});
    av_trace_unlock();
    const struct ibv_wc wcs[] = {{.opcode = IBV_WC_SEND, .qp_num = NUMBER},
                                 {.opcode = IBV_WC_RECV, .qp_num = NUMBER}};
    av_trace_polled(wcs, 2, false);
}

int main(void)
{
    av_trace_prepare();
    if (!av_trace_takes_verbs())
        return EXIT_FAILURE;
    use_qp();
    av_trace_begin_mpi(0, 1);
    use_qp();
    av_trace_lock();
    av_trace_write(&(struct av_trace_event){.kind = AV_TRACE_POST});
    av_trace_unlock();
    av_trace_end_mpi();
    return EXIT_SUCCESS;
}

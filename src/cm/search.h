/* Finding a listener's door. A stream tries the choices in turn. Between hosts, TCP may be blocked,
 * so if it is slow or finds nothing, datagrams ask at them all. */
#ifndef AV_CM_SEARCH_H
#define AV_CM_SEARCH_H

#include "cm/agent.h"
#include "cm/lookup.h"
#include "cm/note.h"

struct av_cm_search {
    struct av_cm_note question;
    bool is_local;
    struct av_cm_answer answer;
    av_time answered_at;
    /* Called last, by the thread, when the answer is there. It may end the search. */
    void (*finished)(struct av_cm_search *search);

    struct av_cm_file stream, datagrams;
    struct av_cm_note_buffer buffer;
    struct av_cm_peer *tie; /* the stream is one */
    uint8_t hang_ups;       /* by the door that is being asked */
    bool has_asked;         /* on the stream, which is therefore connected */
    bool was_refused;       /* by ICMP or by a door: the host is there */
    av_time missed_at;      /* when every door had first been tried in vain, or 0 */
    av_time began_at, gives_up_at, interval;
    struct av_timer timer;
    struct av_list in_agent;
};

/* The answer may be there at once, and `finished` is then not called. */
void av_cm_search_begin(struct av_cm_search *search, const struct av_cm_name *name, bool is_local,
                        void (*finished)(struct av_cm_search *));
void av_cm_search_end(struct av_cm_search *search);
/* Closes the sockets of all. Those with no answer yet start again at their next timer. */
void av_cm_searches_withdraw(void);

#endif

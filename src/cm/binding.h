/* Who has which port. Within the process a table says so, and between the processes of a host,
 * abstract Unix sockets do. */
#ifndef AV_CM_BINDING_H
#define AV_CM_BINDING_H

#include "cm/agent.h"
#include "cm/name.h"

struct av_cm_binding {
    struct av_cm_name name; /* its family is AF_UNSPEC while unbound */
    bool is_one_family;     /* an IPv6 wildcard leaves IPv4 out */
    bool is_shareable;      /* with others that are, until one listens */
    bool is_listening;
    bool is_source;    /* the port was chosen only to connect from */
    bool is_withdrawn; /* it had a claim until the process paused */
    struct av_cm_file claim;
    struct av_table_entry in_agent;
};

/* The caller has set the flags. Port 0 picks one. */
int av_cm_bind(struct av_cm_binding *binding, const struct av_cm_name *name);
/* Before listening. */
int av_cm_binding_monopolise(struct av_cm_binding *binding);
void av_cm_unbind(struct av_cm_binding *binding);
/* Gives up its claim on the host, and makes it again. Either way it keeps its name. */
void av_cm_binding_withdraw(struct av_cm_binding *binding);
int av_cm_binding_return(struct av_cm_binding *binding);

/* NULL if this process has none. Only AF_IB listeners take a name of that family. */
struct av_cm_binding *av_cm_find_listener(const struct av_cm_name *name);

#endif

#include "report/rows.h"

#include "core/names.h"
#include "report/efficiency.h"
#include "report/phrases.h"
#include "report/recent.h"
#include "report/traffic.h"

#include <inttypes.h>
#include <math.h>

static void add_time(struct table *table, const char *heading, bool is_known, av_time time)
{
    table_add_figure(table, heading, say_time(is_known ? (double)time : NAN).text);
}

static void add_number(struct table *table, const char *heading, uint64_t number)
{
    table_add_figure(table, heading, say_number(number).text);
}

static void add_bytes(struct table *table, const char *heading, double bytes)
{
    table_add_figure(table, heading, say_bytes(bytes).text);
}

static void add_times(struct table *table, const struct rank *rank)
{
    const struct av_times *times = &rank->times;
    add_time(table, "Elapsed", true, times->elapsed);
    add_time(table, "Useful", is_timed(rank), useful_of(times->elapsed, times->waiting));
    add_time(table, "Waiting", is_timed(rank), times->waiting);
    add_time(table, "CPU", true, times->cpu);
    add_time(table, "Run queue", rank->figures->knows_run_queue, times->run_queue);
}

static void add_rates(struct table *table, const struct totals *recent, av_time interval)
{
    if (interval == 0)
        return;
    add_bytes(table, "Sent/s", per_second(recent->sent.bytes, interval));
    add_bytes(table, "Received/s", per_second(recent->received.bytes, interval));
    uint64_t messages = recent->sent.messages;
    add_count(&messages, recent->received.messages);
    char rate[32];
    snprintf(rate, sizeof rate, "%.0f", per_second(messages, interval));
    table_add_figure(table, "Msgs/s", rate);
}

static void add_troubles(struct table *table, const struct totals *totals)
{
    table_add_figure(table, "Retries",
                     totals->lacks_retries ? NO_FIGURE : say_number(totals->retries).text);
    add_number(table, "Errors", totals->errors);
}

static void add_rank_totals(struct table *table, const struct rank *rank)
{
    add_bytes(table, "Sent", (double)rank->totals.sent.bytes);
    add_bytes(table, "Received", (double)rank->totals.received.bytes);
    add_troubles(table, &rank->totals);
}

void add_running_rank(struct table *table, const struct rank *rank, av_time interval)
{
    table_add_row(table);
    add_number(table, "Rank", (uint64_t)rank->number);
    add_number(table, "PID", (uint64_t)rank->figures->pid);
    add_times(table, rank);
    if (interval > 0) {
        const struct av_times *recent = &rank->recent_times;
        const double share = is_timed(rank) && recent->elapsed > 0
                                 ? 1 - (double)recent->waiting / (double)recent->elapsed
                                 : NAN;
        table_add_figure(table, "Useful now", say_percent(share).text);
    }
    add_rates(table, &rank->recent_totals, interval);
    add_rank_totals(table, rank);
    table_add_text(table, "Command", rank->figures->identity.command);
}

void add_reported_rank(struct table *table, const struct rank *rank)
{
    table_add_row(table);
    add_number(table, "Rank", (uint64_t)rank->number);
    table_add_text(table, "Host", rank->figures->identity.host);
    add_number(table, "PID", (uint64_t)rank->figures->pid);
    add_times(table, rank);
    add_rank_totals(table, rank);
    table_add_text(table, "", rank->figures->has_exited ? "" : "killed or still running");
}

static void add_peer(struct table *table, const struct link *link)
{
    const struct av_flow_label *label = &link->flow->label;
    const struct route route = {.address = port_text(&label->peer_port)};
    char peer[sizeof(struct words) + 16] = NO_FIGURE;
    if (label->peer_qp_number != 0)
        snprintf(peer, sizeof peer, "%s 0x%" PRIx32, say_route_end(&route, link->peer).text,
                 label->peer_qp_number);
    table_add_text(table, "Peer", peer);
}

void add_link_row(struct table *table, const struct link *link, av_time interval)
{
    const struct av_flow_label *label = &link->flow->label;
    const bool is_qp = label->kind != AV_FLOW_OF_OTHERS;
    char number[16];
    char state[32];
    snprintf(number, sizeof number, "0x%" PRIx32, label->qp_number);
    snprintf(state, sizeof state, "%s%s", av_state_name((enum ibv_qp_state)label->state),
             label->is_closed ? ", closed" : "");
    table_add_row(table);
    table_add_text(table, "QP", is_qp ? number : "others");
    table_add_text(table, "Type",
                   is_qp ? av_qp_type_name((enum ibv_qp_type)label->type) : NO_FIGURE);
    table_add_text(table, "State", is_qp ? state : NO_FIGURE);
    add_peer(table, link);
    add_bytes(table, "Sent", (double)link->totals.sent.bytes);
    add_number(table, "Msgs", link->totals.sent.messages);
    add_bytes(table, "Received", (double)link->totals.received.bytes);
    add_number(table, "Msgs", link->totals.received.messages);
    add_troubles(table, &link->totals);
    add_rates(table, &link->recent_totals, interval);
}

void add_region_row(struct table *table, const struct region *region)
{
    const struct efficiency *efficiency = &region->efficiency;
    table_add_row(table);
    table_add_text(table, "Region", region->name);
    add_number(table, "Ranks", efficiency->rank_count);
    add_number(table, "Visits", region->visits);
    add_time(table, "Longest", true, efficiency->longest);
    table_add_figure(table, "Mean useful", say_time(mean_useful(efficiency)).text);
    table_add_figure(table, "Mean waiting", say_time(mean_waiting(efficiency)).text);
    table_add_figure(table, "Balance", say_ratio(load_balance(efficiency)).text);
    table_add_figure(table, "Communication", say_ratio(communication_efficiency(efficiency)).text);
    table_add_figure(table, "Parallel", say_ratio(parallel_efficiency(efficiency)).text);
}

void add_route_row(struct table *table, const struct route *route)
{
    table_add_row(table);
    table_add_text(table, "From", say_route_end(route, route->from).text);
    table_add_text(table, "To", say_route_end(route, route->to).text);
    add_number(table, "Messages", route->volume.messages);
    add_bytes(table, "Bytes", (double)route->volume.bytes);
}

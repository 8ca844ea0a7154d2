/* Lists of costs are nearly all of a large file, and jansson takes most of a second over a million
 * numbers. So those with no mistake in them are read ahead of it, and it gets a token for each. */
#ifndef AV_PLACE_DAG_COST_LISTS_H
#define AV_PLACE_DAG_COST_LISTS_H

#include <jansson.h>
#include <stdbool.h>

/* Far from where a sum of them would overflow. */
#define LARGEST_AMOUNT 1e18

struct cost_list {
    double *costs; /* whoever takes them leaves NULL */
    size_t count;
};

struct cost_lists {
    struct cost_list *all;
    size_t count;
};

/* Takes JSON with no comments. Returns it with tokens, which need JSON_ALLOW_NUL, or NULL if it has
 * no such list. The caller frees it. */
char *lift_cost_lists(const char *text, struct cost_lists *lists);
void cost_lists_free(struct cost_lists *lists);

bool is_cost_token(const json_t *value);
/* NULL if it is no token. */
struct cost_list *cost_list_of(const struct cost_lists *lists, const json_t *value);

#endif

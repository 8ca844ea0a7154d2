/* Values of a JSON file that know their place in it, for messages. */
#ifndef AV_PLACE_DAG_JSON_NODE_H
#define AV_PLACE_DAG_JSON_NODE_H

#include "place/dag/cost_lists.h"
#include "tool/text_file.h"
#include "tool/words.h"

#include <jansson.h>

/* Its parent must outlast it. */
struct node {
    json_t *value; /* NULL if it is absent, or null */
    const struct node *parent;
    const char *key; /* NULL in a list; the root has the file's name */
    size_t index;
};

/* Changes the text. The caller releases `value`. */
struct node parse_json(const struct text_file *file, struct cost_lists *lists);

/* Prints "FILE: tasks[3].cost (of 'NAME'): ...". */
__attribute__((format(printf, 2, 3))) noreturn void die_in(const struct node *node,
                                                           const char *format, ...);

/* An absent object has no members, and an absent list no elements. Other types are refused. */
struct node node_member(const struct node *object, const char *key);
/* The first key, unless only the second is there. */
struct node node_member_or(const struct node *object, const char *key, const char *older_key);
size_t node_length(const struct node *list);
struct node node_element(const struct node *list, size_t index);

/* These refuse one that is absent. */
void node_require(const struct node *node);
/* Not negative, and far from overflow. */
double node_amount(const struct node *node);
/* A whole number will do, and is then spelt in `spare`. */
const char *node_name(const struct node *node, struct words *spare);

#endif

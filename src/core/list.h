/* Intrusive circular lists. A node that is in no list points to itself. */
#ifndef AV_CORE_LIST_H
#define AV_CORE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define AV_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `node`, and no other. */
#define AV_LIST_EACH(node, list)                                                                \
    for (struct av_list * (node) = (list)->next, *node##_next = (node)->next; (node) != (list); \
         (node) = node##_next, node##_next = (node)->next)

struct av_list {
    struct av_list *next;
    struct av_list *previous;
};

static inline void av_list_init(struct av_list *list)
{
    list->next = list;
    list->previous = list;
}

static inline bool av_list_is_empty(const struct av_list *list)
{
    return list->next == list;
}

static inline bool av_list_is_linked(const struct av_list *node)
{
    return node->next != node;
}

/* Does nothing if the node is in a list already. */
static inline void av_list_append(struct av_list *list, struct av_list *node)
{
    if (av_list_is_linked(node))
        return;
    node->next = list;
    node->previous = list->previous;
    list->previous->next = node;
    list->previous = node;
}

static inline void av_list_remove(struct av_list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    av_list_init(node);
}

#endif

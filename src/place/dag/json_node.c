#include "place/dag/json_node.h"

#include "tool/ending.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct node parse_json(const struct text_file *file, struct cost_lists *lists)
{
    blank_comments(file, SYNTAX_JSON);
    if (file->text[strspn(file->text, " \t\n")] == '\0')
        die(EXIT_OWN_ERROR, "%s is empty", file->name);
    char *lifted = lift_cost_lists(file->text, lists);
    json_t *root =
        lifted ? json_loads(lifted, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL) : NULL;
    free(lifted);
    /* Only the whole text gives a mistake its line and column. */
    json_error_t error;
    if (!root)
        root = json_loads(file->text, JSON_REJECT_DUPLICATES, &error);
    if (root)
        return (struct node){.value = root, .key = file->name};
    const enum json_error_code code = json_error_code(&error);
    make_printable(error.text);
    die(EXIT_OWN_ERROR, "%s:%d:%d: not valid JSON: %s%s", file->name, error.line, error.column,
        error.text,
        code == json_error_premature_end_of_input ? "; is the file cut off?"
        : code == json_error_invalid_utf8         ? "; save the file as UTF-8"
                                                  : "");
}

void die_in(const struct node *node, const char *format, ...)
{
    char cause[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    char *path = format_text("%s", "");
    const char *owner = NULL;
    for (; node->parent; node = node->parent) {
        char *longer = node->key
                           ? format_text("%s%s%s", node->parent->parent ? "." : "", node->key, path)
                           : format_text("[%zu]%s", node->index, path);
        free(path);
        path = longer;
        const json_t *id = json_object_get(node->value, "id");
        const json_t *name = json_object_get(node->value, "name");
        if (!node->key && !owner)
            owner = json_string_value(name ? name : id);
    }
    char *message = owner ? format_text("%s (of '%.200s'): %s", path, owner, cause)
                          : format_text("%s%s%s", path, *path != '\0' ? ": " : "", cause);
    make_printable(message);
    die(EXIT_OWN_ERROR, "%s: %s", node->key, message);
}

void node_require(const struct node *node)
{
    if (!node->value)
        die_in(node, "is missing");
}

static noreturn void refuse_type(const struct node *node, const char *wanted)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "an object",
        [JSON_ARRAY] = "a list",
        [JSON_STRING] = "text in quotes",
        [JSON_INTEGER] = "a number",
        [JSON_REAL] = "a number with a point",
        [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",
        [JSON_NULL] = "null",
    };
    node_require(node);
    die_in(node, "should be %s, and is %s", wanted,
           names[is_cost_token(node->value) ? JSON_ARRAY : json_typeof(node->value)]);
}

static json_t *unless_null(json_t *value)
{
    return json_is_null(value) ? NULL : value;
}

struct node node_member(const struct node *object, const char *key)
{
    if (object->value && !json_is_object(object->value))
        refuse_type(object, "an object, in { }");
    return (struct node){unless_null(json_object_get(object->value, key)), object, key, 0};
}

struct node node_member_or(const struct node *object, const char *key, const char *older_key)
{
    const struct node member = node_member(object, key);
    if (member.value)
        return member;
    const struct node older = node_member(object, older_key);
    return older.value ? older : member;
}

size_t node_length(const struct node *list)
{
    if (list->value && !json_is_array(list->value))
        refuse_type(list, "a list, in [ ]");
    return json_array_size(list->value);
}

struct node node_element(const struct node *list, size_t index)
{
    return (struct node){unless_null(json_array_get(list->value, index)), list, NULL, index};
}

double node_amount(const struct node *node)
{
    if (!json_is_number(node->value))
        refuse_type(node, "a number");
    const double amount = json_number_value(node->value);
    if (amount < 0)
        die_in(node, "%g is negative", amount);
    if (amount > LARGEST_AMOUNT)
        die_in(node, "%g is over the limit of %g", amount, LARGEST_AMOUNT);
    return amount + 0.0; /* which turns -0 into 0 */
}

const char *node_name(const struct node *node, struct words *spare)
{
    if (json_is_integer(node->value)) {
        *spare = say("%" JSON_INTEGER_FORMAT, json_integer_value(node->value));
        return spare->text;
    }
    if (!json_is_string(node->value))
        refuse_type(node, "a name");
    if (json_string_length(node->value) == 0)
        die_in(node, "the name is empty");
    return json_string_value(node->value);
}

/* How nodes' addresses and the fields of messages are written and read. */
#include "sched/mesh/fields.h"
#include "sched/mesh/mesh.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static void test_addresses(void)
{
    static const char *const forms[][2] = {
        {"10.0.0.2", "10.0.0.2"},       {"10.0.0.2:7411", "10.0.0.2"},
        {"10.0.0.2:80", "10.0.0.2:80"}, {"[fd77:0::2]:81", "[fd77::2]:81"},
        {"[fd77::2]", "fd77::2"},       {"::ffff:10.0.0.2", "10.0.0.2"},
    };
    char node[MESH_NODE_SIZE];
    char why[200];
    for (size_t i = 0; i < TEST_COUNT(forms); i++) {
        CHECK(mesh_resolve(forms[i][0], node, why, sizeof why));
        CHECK(strcmp(node, forms[i][1]) == 0 && mesh_is_node(node));
        CHECK_EQ(mesh_is_node(forms[i][0]), strcmp(node, forms[i][0]) == 0);
    }
    static const char *const bad[] = {"",     ":1",    "1.2.3.4:", "1.2.3.4:0", "1.2.3.4:65536",
                                      "[::1", "[::1]x"};
    for (size_t i = 0; i < TEST_COUNT(bad); i++)
        CHECK(!mesh_is_node(bad[i]) && !mesh_resolve(bad[i], node, why, sizeof why));
}

static void test_fields(void)
{
    struct field_writer writer = {0};
    put_u16(&writer, 0x0102);
    put_text(&writer, "abc");
    put_double(&writer, 0.5);
    CHECK(!memcmp(writer.bytes, "\1\2\0\0\0\4abc\0\x3f\xe0", 12));
    for (size_t length = 0; length <= writer.length; length++) {
        struct field_reader reader = {writer.bytes, length, false};
        const bool is_right =
            (take_u16(&reader) == 0x0102) + !strcmp(take_text(&reader, 4), "abc") == 2;
        CHECK_EQ(take_double(&reader) == 0.5 && is_right, length == writer.length);
        CHECK_EQ(reader.is_bad, length < writer.length);
    }
    struct field_reader reader = {writer.bytes + 2, writer.length - 2, false};
    CHECK(!*take_text(&reader, 3) && reader.is_bad);
    free(writer.bytes);
}

int main(void)
{
    test_addresses();
    test_fields();
    return 0;
}

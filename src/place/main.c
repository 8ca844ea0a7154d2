/* The program behind `anyverbs graph` and `anyverbs place`. Its first word says which. */
#include "place/commands.h"
#include "tool/ending.h"

#include <locale.h>
#include <string.h>

int main(int argc, char **argv)
{
    /* Numbers keep their point, whatever the locale. */
    setlocale(LC_CTYPE, "");
    if (argc >= 2 && strcmp(argv[1], "graph") == 0)
        execute_graph(argv + 2);
    else if (argc >= 2 && strcmp(argv[1], "place") == 0)
        execute_place(argv + 2);
    else
        die(EXIT_OWN_ERROR, "run this program as `anyverbs graph` or `anyverbs place`");
    finish_output();
}

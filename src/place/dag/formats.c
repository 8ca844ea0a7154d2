#include "place/dag/formats.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "util/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LANES_WITH_IDLE_ONES = 16,
    LEAST_DECIMALS = 3,
    MOST_DECIMALS = 15,
    MAKESPAN_DIGITS = 5,
};

struct words say_moment(double time, double makespan)
{
    const double wanted = makespan > 0 ? MAKESPAN_DIGITS - 1 - floor(log10(makespan)) : 0;
    struct words words = say("%.*f", (int)fmin(fmax(wanted, LEAST_DECIMALS), MOST_DECIMALS), time);
    char *end = words.text + strlen(words.text);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return words;
}

struct words say_extent(const struct dag *dag)
{
    return say("%s on %s", say_count(dag->task_count, "task", "tasks").text,
               say_count(dag->processor_count, "processor", "processors").text);
}

double tick_distance(double span, size_t most_ticks)
{
    const double least = fmax(span / (double)most_ticks, pow(10, -MOST_DECIMALS));
    const double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static size_t first_width(const char *text)
{
    char character[5] = "";
    memcpy(character, text, av_utf8_length(text));
    return text_width(character);
}

char *shortened(const char *text, size_t width)
{
    static const char dots[] = "...";
    char *whole = format_text("%s", text);
    make_printable(whole);
    size_t left = text_width(whole);
    if (left <= width)
        return whole;
    const size_t kept = width > strlen(dots) ? width - strlen(dots) : 0;
    const char *head_end = whole;
    size_t head = 0;
    for (; head + first_width(head_end) <= kept / 2; head_end += av_utf8_length(head_end))
        head += first_width(head_end);
    const char *tail = whole;
    for (; left > kept - head; tail += av_utf8_length(tail))
        left -= first_width(tail);
    char *cut = format_text("%.*s%.*s%s", (int)(head_end - whole), whole, (int)width, dots, tail);
    free(whole);
    return cut;
}

struct chart_lanes chart_lanes_of(const struct dag *dag, const struct schedule *schedule)
{
    struct chart_lanes lanes = {
        .processors = allocate(dag->processor_count, sizeof *lanes.processors),
        .lane_of = allocate(dag->processor_count, sizeof *lanes.lane_of),
    };
    bool *is_used = allocate(dag->processor_count, sizeof *is_used);
    for (size_t i = 0; i < dag->task_count; i++)
        is_used[schedule->bookings[i].processor] = true;
    for (uint32_t i = 0; i < dag->processor_count; i++) {
        if (is_used[i] || dag->processor_count <= MOST_LANES_WITH_IDLE_ONES) {
            lanes.lane_of[i] = (uint32_t)lanes.count;
            lanes.processors[lanes.count++] = i;
        }
    }
    free(is_used);
    return lanes;
}

void chart_lanes_free(struct chart_lanes *lanes)
{
    free(lanes->processors);
    free(lanes->lane_of);
}

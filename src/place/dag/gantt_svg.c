/* The Gantt chart as a picture. Pointing at a bar shows its task. */
#include "place/dag/formats.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/markup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels, but for the counts of characters and ticks. */
enum {
    PICTURE_WIDTH = 1200,
    MARGIN = 20,
    HEADING_HEIGHT = 48,
    AXIS_HEIGHT = 44,
    USUAL_PLOT_HEIGHT = 800,
    TALLEST_LANE = 32,
    LOWEST_LANE = 2,
    LINE_HEIGHT = 14,
    CHARACTER_WIDTH = 7,
    NARROWEST_OUTLINED = 4,
    WIDEST_LABEL = 32,
    NARROWEST_CUT_NAME = 9,
    MOST_TICKS = 10,
};

/* Light, so that black text reads on each. */
static const char *const colours[] = {"#8fbce6", "#f5b971", "#8fd0a4", "#e8a0bf", "#c0aee6",
                                      "#e3d477", "#7fd0d4", "#f09a8c", "#bcc790", "#c2c2c2"};

struct picture {
    FILE *stream;
    const struct dag *dag;
    struct chart_lanes lanes;
    double makespan, span;
    double left, right, bottom, lane_height;
    const char *kinds[COUNT(colours)]; /* a task of each colour */
};

static void print_text(FILE *stream, const char *text, size_t width)
{
    char *shown = shortened(text, width);
    print_escaped(stream, shown);
    free(shown);
}

static double x_of(const struct picture *picture, double time)
{
    return picture->left + time / picture->span * (picture->right - picture->left);
}

/* Tasks whose names agree up to the first digit share a colour. The last is for all further ones.
 */
static const char *colour_of(struct picture *picture, const char *name)
{
    const size_t length = strcspn(name, "0123456789");
    size_t i = 0;
    for (; i + 1 < COUNT(colours) && picture->kinds[i]; i++)
        if (strncmp(picture->kinds[i], name, length) == 0 &&
            strcspn(picture->kinds[i], "0123456789") == length)
            break;
    picture->kinds[i] = name;
    return colours[i];
}

static size_t widest_label(const struct picture *picture)
{
    size_t widest = 0;
    for (size_t i = 0; i < picture->lanes.count; i++) {
        char *name = processor_name(picture->dag, picture->lanes.processors[i]);
        widest = text_width(name) > widest ? text_width(name) : widest;
        free(name);
    }
    return widest < WIDEST_LABEL ? widest : WIDEST_LABEL;
}

/* Where lanes are too low for text, several share a stripe, and the first names it. */
static void draw_lanes(const struct picture *picture)
{
    const size_t step = (size_t)ceil(LINE_HEIGHT / picture->lane_height);
    for (size_t i = 0; i < picture->lanes.count; i += step) {
        const double top = HEADING_HEIGHT + (double)i * picture->lane_height;
        const double height = fmin((double)step * picture->lane_height, picture->bottom - top);
        if (i / step % 2 == 0)
            fprintf(picture->stream,
                    "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='#f4f4f4'/>\n",
                    picture->left, top, picture->right - picture->left, height);
        char *name = processor_name(picture->dag, picture->lanes.processors[i]);
        fprintf(picture->stream, "<text x='%.1f' y='%.1f' dy='.35em' text-anchor='end'>",
                picture->left - CHARACTER_WIDTH, top + picture->lane_height / 2);
        print_text(picture->stream, name, WIDEST_LABEL);
        fputs("</text>\n", picture->stream);
        free(name);
    }
}

static void draw_axis(const struct picture *picture)
{
    const double distance = tick_distance(picture->span, MOST_TICKS);
    for (unsigned i = 0; i * distance <= picture->span; i++) {
        const double x = x_of(picture, i * distance);
        fprintf(picture->stream,
                "<path d='M%.1f %dV%.1f' stroke='#d0d0d0'/>"
                "<text x='%.1f' y='%.1f' dy='.35em' text-anchor='middle'>%s</text>\n",
                x, HEADING_HEIGHT, picture->bottom + 4, x, picture->bottom + LINE_HEIGHT,
                say_moment(i * distance, picture->span).text);
    }
    fprintf(picture->stream, "<text x='%.1f' y='%.1f' text-anchor='middle'>Time%s</text>\n",
            (picture->left + picture->right) / 2, picture->bottom + AXIS_HEIGHT - 8,
            picture->dag->is_in_seconds ? " in seconds" : "");
}

static void draw_task(struct picture *picture, const char *name, const struct booking *booking)
{
    FILE *stream = picture->stream;
    const double x = x_of(picture, booking->start);
    const double width = fmax(x_of(picture, booking->finish) - x, 1);
    const double height = picture->lane_height * 0.8;
    const double middle =
        HEADING_HEIGHT + (picture->lanes.lane_of[booking->processor] + 0.5) * picture->lane_height;
    fprintf(stream, "<g class='task'><title>");
    print_text(stream, name, SIZE_MAX);
    char *processor = processor_name(picture->dag, booking->processor);
    fputs(" on ", stream);
    print_text(stream, processor, SIZE_MAX);
    free(processor);
    fprintf(stream,
            ": %s to %s</title><rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s'%s/>",
            say_moment(booking->start, picture->makespan).text,
            say_moment(booking->finish, picture->makespan).text, x, middle - height / 2, width,
            height, colour_of(picture, name),
            fmin(width, height) >= NARROWEST_OUTLINED ? " stroke='#456' stroke-width='.5'" : "");
    const size_t room = (size_t)((width - 1) / CHARACTER_WIDTH);
    if (picture->lane_height >= LINE_HEIGHT &&
        (room >= NARROWEST_CUT_NAME || text_width(name) <= room)) {
        fprintf(stream, "<text x='%.1f' y='%.1f' dy='.35em' text-anchor='middle'>", x + width / 2,
                middle);
        print_text(stream, name, room);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

void print_gantt_svg(FILE *stream, const struct dag *dag, const struct schedule *schedule)
{
    struct picture picture = {
        .stream = stream,
        .dag = dag,
        .lanes = chart_lanes_of(dag, schedule),
        .makespan = schedule->makespan,
        .span = schedule->makespan > 0 ? schedule->makespan : 1,
        .right = PICTURE_WIDTH - 2 * MARGIN,
    };
    const double lanes = (double)picture.lanes.count;
    picture.lane_height = fmax(LOWEST_LANE, fmin(TALLEST_LANE, floor(USUAL_PLOT_HEIGHT / lanes)));
    picture.left = MARGIN + CHARACTER_WIDTH * (double)(widest_label(&picture) + 1);
    picture.bottom = HEADING_HEIGHT + lanes * picture.lane_height;
    const double height = picture.bottom + AXIS_HEIGHT;
    fprintf(stream,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%.0f' viewBox='0 0 %d %.0f'"
            " font-family='monospace' font-size='11'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='30' font-family='sans-serif' font-size='16'>Makespan %s%s: %s",
            PICTURE_WIDTH, height, PICTURE_WIDTH, height, MARGIN,
            say_moment(picture.makespan, picture.makespan).text, dag->is_in_seconds ? " s" : "",
            say_extent(dag).text);
    if (picture.lanes.count < dag->processor_count)
        fprintf(stream, ", with %zu in use", picture.lanes.count);
    fputs("</text>\n", stream);
    draw_lanes(&picture);
    draw_axis(&picture);
    for (size_t i = 0; i < dag->task_count; i++)
        draw_task(&picture, dag->tasks[i].name, &schedule->bookings[i]);
    fputs("</svg>\n", stream);
    chart_lanes_free(&picture.lanes);
}

// SPDX-License-Identifier: MIT
/* The fleet's chart: a line of summed RSS for each allocator. */
#include <math.h>

#include "tools/bench/fleet/trace.h"
#include "tools/bench/svg.h"
#include "tools/bench/util.h"

#define WIDTH		760
#define HEIGHT		380
#define PLOT_LEFT	60
#define PLOT_RIGHT	600
#define PLOT_TOP	65
#define PLOT_BOTTOM	330
#define MAX_TICKS	8
#define LEGEND_PITCH	22

/* Okabe and Ito's palette, which colour-blind readers can tell apart. */
static const char *const colours[] = {
	"#0072b2", "#56b4e9", "#999999", "#e69f00", "#009e73", "#d55e00",
	"#cc79a7", "#000000",
};

struct axis {
	double step, end;
};

/* Steps of 1, 2 or 5 times a power of ten. */
static struct axis axis_up_to(double top)
{
	double least = top / MAX_TICKS;
	double power = pow(10, floor(log10(least)));
	double step = power * (least > 5 * power ? 10 :
			       least > 2 * power ? 5 : 2);

	return (struct axis){ step, ceil(top / step) * step };
}

static double x_of(struct axis time, double seconds)
{
	return PLOT_LEFT + seconds / time.end * (PLOT_RIGHT - PLOT_LEFT);
}

static double y_of(struct axis rss, double mib)
{
	return PLOT_BOTTOM - mib / rss.end * (PLOT_BOTTOM - PLOT_TOP);
}

static void draw_axes(FILE *svg, struct axis time, struct axis rss)
{
	for (int tick = 0; tick <= lround(rss.end / rss.step); tick++) {
		double y = y_of(rss, tick * rss.step);

		svg_line(svg, PLOT_LEFT, y, PLOT_RIGHT, y,
			 tick ? SVG_GRID : SVG_INK, 1);
		svg_text(svg, PLOT_LEFT - 8, y, SVG_RIGHT, "%g",
			 tick * rss.step);
	}
	for (int tick = 0; tick <= lround(time.end / time.step); tick++)
		svg_text(svg, x_of(time, tick * time.step), PLOT_BOTTOM + 14,
			 SVG_CENTRE, "%g", tick * time.step);
	svg_text(svg, 15, PLOT_TOP - 20, SVG_LEFT, "Summed RSS, MiB");
	svg_text(svg, (PLOT_LEFT + PLOT_RIGHT) / 2.0, PLOT_BOTTOM + 34,
		 SVG_CENTRE, "Seconds; a dot marks the end of the work");
}

static void draw_trace(FILE *svg, const struct trace *trace, size_t index,
		       struct axis time, struct axis rss)
{
	const char *colour = colours[index % ARRAY_SIZE(colours)];
	double legend_y = PLOT_TOP + index * LEGEND_PITCH;
	double width = index ? 1.5 : 2.5;
	struct point done = {};

	fprintf(svg,
		"<polyline fill='none' stroke='%s' stroke-width='%g' stroke-linejoin='round' points='",
		colour, width);
	for (size_t i = 0; i < trace->count; i++) {
		struct point point = trace->points[i];

		fprintf(svg, "%.1f,%.1f ", x_of(time, point.seconds),
			y_of(rss, point.mib));
		if (point.seconds <= trace->busy_seconds)
			done = point;
	}
	fprintf(svg,
		"'/>\n<circle cx='%.1f' cy='%.1f' r='5' fill='%s' stroke='white'/>\n",
		x_of(time, done.seconds), y_of(rss, done.mib), colour);
	svg_line(svg, PLOT_RIGHT + 15, legend_y, PLOT_RIGHT + 35, legend_y,
		 colour, 2 * width);
	svg_text(svg, PLOT_RIGHT + 42, legend_y, SVG_LEFT, "%s", trace->name);
}

void traces_write_chart(const struct trace *traces, size_t count,
			const char *title, const char *path)
{
	FILE *svg = svg_open(path, WIDTH, HEIGHT);
	double seconds = 0, mib = 0;
	struct axis time, rss;

	for (const struct trace *t = traces; t < traces + count; t++) {
		seconds = fmax(seconds, t->points[t->count - 1].seconds);
		mib = fmax(mib, t->peak_mib);
	}
	time = axis_up_to(seconds);
	rss = axis_up_to(mib);

	svg_text(svg, 15, 20, SVG_TITLE, "%s", title);
	draw_axes(svg, time, rss);
	/* Backwards, to leave the subject on top. */
	while (count--)
		draw_trace(svg, &traces[count], count, time, rss);
	svg_close(svg);
}

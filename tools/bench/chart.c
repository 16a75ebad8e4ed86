// SPDX-License-Identifier: MIT
/* The suite's chart: a bar for each geometric mean, a dot for each row. */
#include <math.h>
#include <string.h>

#include "tools/bench/results.h"
#include "tools/bench/svg.h"

#define WIDTH		760
#define PLOT_LEFT	150
#define PLOT_RIGHT	690
#define PITCH		19	/* from one bar to the next */
#define PANEL_LINES	4	/* a title, an axis and a gap */
#define MIN_LOG2	(-2)
#define MAX_LOG2	3

struct panel {
	struct {
		char label[NAME_BYTES];
		struct ratios ratios;
	} bars[MAX_ROWS];
	size_t count;
};

/* A ratio beyond the axis is drawn at its end. */
static double x_of(double ratio)
{
	double place = fmin(fmax(log2(ratio), MIN_LOG2), MAX_LOG2) - MIN_LOG2;

	return PLOT_LEFT +
	       place * (PLOT_RIGHT - PLOT_LEFT) / (MAX_LOG2 - MIN_LOG2);
}

static void draw_bar(FILE *svg, double y, const char *label,
		     const struct ratios *ratios)
{
	double mean = ratios_geomean(ratios);

	svg_text(svg, PLOT_LEFT - 10, y, SVG_RIGHT, "%s", label);
	svg_line(svg, x_of(1), y, x_of(mean), y,
		 mean < 1 ? "#f0a875" : "#7fb8dc", PITCH - 5);
	for (size_t i = 0; i < ratios->count; i++)
		fprintf(svg, "<circle cx='%.1f' cy='%g' r='2' opacity='.5'/>\n",
			x_of(ratios->values[i]), y);
	svg_text(svg, WIDTH - 15, y, SVG_RIGHT, "%.2f×", mean);
}

static void draw_panel(FILE *svg, double top, const struct panel *panel)
{
	double bottom = top + panel->count * PITCH;

	for (int power = MIN_LOG2; power <= MAX_LOG2; power++) {
		double x = x_of(exp2(power));

		svg_line(svg, x, top, x, bottom, power ? SVG_GRID : SVG_INK, 1);
		svg_text(svg, x, bottom + 10, SVG_CENTRE, "%s%g×",
			 power == MIN_LOG2 ? "≤" : power == MAX_LOG2 ? "≥" : "",
			 exp2(power));
	}
	for (size_t i = 0; i < panel->count; i++)
		draw_bar(svg, top + (i + 0.5) * PITCH, panel->bars[i].label,
			 &panel->bars[i].ratios);
}

/* Adds to the last bar if that has the same label, up to its first slash. */
static void panel_add(struct panel *panel, const char *name, double ratio)
{
	char label[NAME_BYTES] = "";

	if (!ratio)
		return;
	memcpy(label, name, strcspn(name, "/"));
	if (!panel->count || strcmp(panel->bars[panel->count - 1].label, label))
		strcpy(panel->bars[panel->count++].label, label);
	ratios_add(&panel->bars[panel->count - 1].ratios, ratio);
}

void results_write_chart(const struct results *results, const char *path)
{
	const struct row *row, *end = results->rows + results->row_count;
	static struct panel peers, workloads;
	double y = PITCH;
	FILE *svg;

	for (size_t i = 1; i < results->column_count; i++)
		for (row = results->rows; row < end; row++)
			if (results->columns[i].peer)
				panel_add(&peers, results->columns[i].name,
					  row_ratio(row, i, TIME_NS));
	for (row = results->rows; row < end; row++)
		panel_add(&workloads, row->name,
			  row_ratio(row, best_peer(results, row), TIME_NS));

	svg = svg_open(path, WIDTH, PITCH *
		       (peers.count + workloads.count + 2 * PANEL_LINES + 1));
	svg_text(svg, 15, y, SVG_TITLE, "Speed of %s against each peer",
		 results->columns->name);
	draw_panel(svg, y + PITCH, &peers);
	y += (peers.count + PANEL_LINES) * PITCH;
	svg_text(svg, 15, y, SVG_TITLE, "Against the fastest peer of each row");
	draw_panel(svg, y + PITCH, &workloads);
	y += (workloads.count + PANEL_LINES - 1) * PITCH;
	svg_text(svg, 15, y, SVG_LEFT,
		 "Bars are geometric means and dots are single rows. Right of 1×, %s is faster.",
		 results->columns->name);
	svg_close(svg);
}

// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdarg.h>
#include <string.h>

#include "tools/bench/svg.h"

FILE *svg_open(const char *path, int width, int height)
{
	FILE *svg = fopen(path, "w");

	if (!svg)
		err(1, "%s", path);
	fprintf(svg, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' ",
		width);
	fprintf(svg, "height='%d' viewBox='0 0 %d %d' ", height, width, height);
	fputs("font-family='sans-serif' font-size='12' fill='" SVG_INK "'>\n",
	      svg);
	/* Its own background keeps the chart legible on a dark page. */
	fputs("<rect width='100%' height='100%' fill='white'/>\n", svg);
	return svg;
}

void svg_close(FILE *svg)
{
	fputs("</svg>\n", svg);
	if (fclose(svg))
		err(1, "cannot write the chart");
}

void svg_line(FILE *svg, double x1, double y1, double x2, double y2,
	      const char *colour, double width)
{
	fprintf(svg,
		"<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='%g'/>\n",
		x1, y1, x2, y2, colour, width);
}

void svg_text(FILE *svg, double x, double y, const char *attributes,
	      const char *format, ...)
{
	va_list arguments;
	char text[256];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(svg, "<text x='%.1f' y='%.1f' %s>", x, y + 4, attributes);
	for (const char *c = text; *c; c++)
		fprintf(svg, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
	fputs("</text>\n", svg);
}

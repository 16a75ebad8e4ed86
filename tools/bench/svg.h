/* SPDX-License-Identifier: MIT */
/* The little of SVG that the charts need. */
#ifndef BENCH_SVG_H
#define BENCH_SVG_H

#include <stdio.h>

#define SVG_INK		"#24292f"
#define SVG_GRID	"#d8dee4"

/* Attributes of text. */
#define SVG_TITLE	"font-weight='bold' font-size='14'"
#define SVG_LEFT	"text-anchor='start'"
#define SVG_CENTRE	"text-anchor='middle'"
#define SVG_RIGHT	"text-anchor='end'"

FILE *svg_open(const char *path, int width, int height);
void svg_close(FILE *svg);
void svg_line(FILE *svg, double x1, double y1, double x2, double y2,
	      const char *colour, double width);

/* @y is the middle of the line of text. */
__attribute__((format(printf, 5, 6)))
void svg_text(FILE *svg, double x, double y, const char *attributes,
	      const char *format, ...);

#endif

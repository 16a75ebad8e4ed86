# SPDX-License-Identifier: MIT
# usage: gnuplot -c speed.gp TSV SVG
#
# The suite's speed: a dot for each ratio, and a bar for each geometric mean.
# Under a header, each line has the subject, a panel ("peers" or "workloads"),
# a bar's label and a ratio. The lines of one bar are together.

data = ARG1
set datafile separator tab
set datafile columnheaders

# Numbers the bars from the top, and leaves a gap between the panels.
gap = 4
place(_) = (bar = bar + (strcol(2).strcol(3) ne last) + \
	gap * (strcol(2) ne panel), panel = strcol(2), last = panel.strcol(3), bar)
rewind = 'bar = 0; panel = "peers"; last = ""'
log2(x) = log(x) / log(2)
on_axis(x) = x < -2 ? -2 : x > 3 ? 3 : x

@rewind
stats data using (subject = strcol(1), place(0), \
	peers = panel eq "peers" ? bar : peers, bar) nooutput
bars = bar
array label[bars]
@rewind
set table $ratios separator tab
plot data using (label[place(0)] = strcol(3), bar):(log2($4)) with table
unset table
unset datafile columnheaders
set table $means separator tab
plot $ratios smooth unique
unset table
set datafile separator whitespace

pitch = 19.
height = pitch * (bars + 6)
set terminal svg size 760, height font "sans-serif,12" noenhanced \
	background "white"
set output ARG2
unset key
unset border
unset ytics
set xrange [-2:3]
set xtics scale 0 ("≤0.25×" -2, "0.5×" -1, "1×" 0, "2×" 1, "4×" 2, "≥8×" 3)
set grid xtics linetype 1 linecolor "#d8dee4"
set yzeroaxis linetype -1
set lmargin at screen 0.2
set rmargin at screen 0.9
set label 2 "Bars are geometric means and dots are single rows. Right of 1×, ". \
	subject." is faster." at screen 0.02, screen pitch / height

array heading = ["Speed of ".subject." against each peer", \
	"Against the fastest peer of each row"]
array first = [1, peers + gap + 1]
array final = [peers, bars]
screen_y(line) = 1 - (line + 1.5) * pitch / height

set multiplot
do for [p = 1:2] {
	shown(line) = line >= first[p] && line <= final[p] ? line : NaN
	set yrange [final[p] + 0.5:first[p] - 0.5]
	set tmargin at screen screen_y(first[p] - 0.5)
	set bmargin at screen screen_y(final[p] + 0.5)
	set label 1 heading[p] font "sans-serif Bold,14" \
		at screen 0.02, screen screen_y(first[p] - 1.5)
	plot $means using (0):(shown($1)):(0):(on_axis($2)):($1 - 0.37): \
		($1 + 0.37):($2 < 0 ? 0xf0a875 : 0x7fb8dc) with boxxyerror \
		fillstyle solid noborder fillcolor rgb variable, \
	     $ratios using (on_axis($2)):(shown($1)) with points \
		pointtype 7 pointsize 0.45 linecolor "#8024292f", \
	     $means using (-2):(shown($1)):(label[int($1)]) \
		with labels right offset -1, 0, \
	     $means using (3):(shown($1)):(sprintf("%.2f×", 2**$2)) \
		with labels right offset 7, 0
	unset label 2
}
unset multiplot

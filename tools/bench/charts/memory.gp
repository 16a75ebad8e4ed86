# SPDX-License-Identifier: MIT
# usage: gnuplot -c memory.gp TSV SVG
#
# Memory over time. Under a header, each line has a panel's title, an
# allocator, seconds, MiB and a phase, which is "done" where the work ends.

data = ARG1
set datafile separator tab
set datafile columnheaders

# Lists of quoted words, in the order of the file.
with_word(list, new) = strstrt(list, '"'.new.'"') ? list : list.' "'.new.'"'
panels = allocators = ""
stats data using (panels = with_word(panels, strcol(1)), \
	allocators = with_word(allocators, strcol(2)), $3) nooutput

columns = words(panels) > 1 ? 2 : 1
rows = (words(panels) + columns - 1) / columns
width = 560. + 200 * columns
height = 160. + 220 * rows
set terminal svg size width, height font "sans-serif,12" noenhanced \
	background "white" rounded
set output ARG2

# Okabe and Ito's palette, which colour-blind readers can tell apart.
palette = "#0072b2 #56b4e9 #999999 #e69f00 #009e73 #d55e00 #cc79a7 #000000"
do for [i = 1:words(allocators)] {
	set style line i linewidth (i == 1 ? 2.5 : 1.5) pointtype 7 \
		linecolor rgb word(palette, (i - 1) % words(palette) + 1)
}
set border 1
set tics nomirror scale 0
set grid ytics linetype 1 linecolor "#d8dee4"
set xrange [0:*]
set yrange [0:*]
set ylabel "MiB"
set key at screen 1 - 185 / width, screen 1 - 45 / height left top \
	Left reverse samplen 2 spacing 1.3
set label "Seconds; a dot marks the end of the work" center \
	at screen (width - 120) / 2 / width, screen 18 / height

set multiplot layout rows, columns spacing 75 / width, 70 / height \
	margins 70 / width, 1 - 190 / width, 60 / height, 1 - 45 / height
do for [panel in panels] {
	mib(i) = strcol(1) eq panel && strcol(2) eq word(allocators, i) ? \
		column(4) : NaN
	seconds(i) = mib(i) == mib(i) ? column(3) : NaN
	set title panel font "sans-serif Bold,14"
	# Backwards, to leave the subject on top.
	plot for [i = words(allocators):1:-1] data \
		using (seconds(i)):(mib(i)) with lines linestyle i notitle, \
	     for [i = words(allocators):1:-1] data \
		using (strcol(5) eq "done" ? seconds(i) : NaN):(mib(i)) \
		with points linestyle i notitle, \
	     for [i = 1:words(allocators)] keyentry \
		with lines linestyle i linewidth 4 title word(allocators, i)
	unset key
	unset label
}
unset multiplot

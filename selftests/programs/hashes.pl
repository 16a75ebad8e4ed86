# SPDX-License-Identifier: GPL-2.0-only
# Nested hashes and strings that grow, shrink and are made again.
use strict;
use warnings;

my %index;
for my $round (1 .. 3) {
	for my $i (1 .. 15000) {
		my $word = sprintf '%x', $i * 2654435761 % 4999;
		$index{$word}{text} .= "$round:$i " x ($i % 9);
		push @{ $index{$word}{places} }, $i;
	}
	delete @index{ grep { hex($_) % 3 == $round - 1 } keys %index };

	my $all = join '', map { "$_ $index{$_}{text} @{ $index{$_}{places} }" }
		sort keys %index;
	print join(' ', scalar keys %index, length $all, unpack '%32N*', $all), "\n";
}

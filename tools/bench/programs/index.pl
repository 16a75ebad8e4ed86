# SPDX-License-Identifier: MIT
# Builds a hash of records, indexes it by tag, and empties it.
use strict;

my $count = shift;
my (%records, %by_tag, $total);

for my $i (0 .. $count - 1) {
	$records{"user$i"} =
		{ id => $i, name => 'n' x ($i % 90), tags => ['t' . $i % 997] };
}
push @{ $by_tag{ $records{$_}{tags}[0] } }, uc for keys %records;
$total += (delete $records{ lc $_ })->{id} for map { @$_ } values %by_tag;
die "wrong checksum\n" if %records || $total != $count * ($count - 1) / 2;

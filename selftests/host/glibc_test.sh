#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# glibc says what is right: the tests of standard behaviour must pass on it too.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

for program in "$BUILD"/selftests/host/glibc/*; do
	check "${program##*/}" "$program"
done
finish

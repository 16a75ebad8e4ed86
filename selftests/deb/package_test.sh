#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The packages of "make deb" install in a new Debian 12 root, work there on both
# kernels, and purge cleanly. Needs root.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

base=$KSPAN_CACHE/debian-root
root=$PWD/root
packages=(kspan kspan-dkms libshim1 libshim-dev)

# inside ROOT COMMAND...: its /proc goes away with the command.
inside()
{
	env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive \
		unshare --pid --fork --root="$1" --mount-proc "${@:2}"
}

# With the host's sources, so that it gets the kernels that the guests boot.
make_base()
{
	[ ! -e "$base/.complete" ] || return 0
	rm -rf "$base"
	# shellcheck disable=SC2016 # apt's own variables
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
		'Origin: Debian' | sort -u >sources.list
	debootstrap --variant=minbase bookworm "$base" \
		"$(awk '$3 == "bookworm" { print $2; exit }' sources.list)"
	cp sources.list "$base/etc/apt"
	inside "$base" apt-get update
	inside "$base" apt-get install -y --no-install-recommends dkms systemd \
		udev tmux linux-headers-amd64 linux-headers-6.12-amd64
	inside "$base" apt-get clean
	touch "$base/.complete"
}

installs()
{
	cp -a "$base" "$root"
	cp "$BUILD"/deb/*.deb "$TOP/selftests/deb/booted" "$root/root"
	inside "$root" sh -c 'apt-get install -y --no-install-recommends /root/*.deb'
	[ "$(inside "$root" dkms status | grep -c '^kspan/.*: installed')" = 2 ]
}

boots()
{
	"$TOP/tools/vm/run" --kernel "$1" --root "$root" --no-module \
		--timeout 300 -- /root/booted
}

purges()
{
	inside "$root" apt-get purge -y "${packages[@]}"
	rm "$root"/root/*.deb
	diff /dev/null <(find "$root" -path "$root/*kspan*" -o -name '*libshim*')
	if grep -rl kspan "$root"/lib/modules/*/modules.*; then false; fi
}

check "debootstrap" make_base
check "install, with DKMS for both kernels" installs
check "boot 6.1" boots 6.1
check "boot 6.12" boots 6.12
check "purge" purges
finish

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# "make install-dkms", in a root of Debian 12 that has the headers of 6.1 and of
# a kernel that is too old.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

root=$PWD/root
too_old=5.15.0-1-generic

# Its /dev and /proc go away with the command.
inside()
{
	# shellcheck disable=SC2016 # for the inner shell
	env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin \
		unshare --map-root-user --mount --pid --fork sh -c '
			mount -n --rbind /dev "$0/dev" &&
			mount -n -t proc proc "$0/proc" &&
			exec chroot "$0" "$@"' "$root" "$@"
}

make_root()
{
	cp -a --no-preserve=ownership "$("$TOP/tools/vm/fetch" dkms-root)" "$root"
	mkdir -p "$root/checkout" "$root/lib/modules/$too_old/build/include"
	cp -r "$TOP"/{Makefile,CHANGELOG.md,Kbuild,kmod,selftests,tools,uapi} \
		"$root/checkout"
}

add_earlier_version()
{
	inside make -C checkout install-dkms VERSION=0.0 DESTDIR=/
	inside dkms add kspan/0.0
}

installed_for_6_1_alone()
{
	inside dkms status | tee status
	grep '^kspan/.*, 6\.1\..*: installed' status
	[ "$(wc -l <status)" = 1 ]
}

installs()
{
	inside make -C checkout install-dkms 2>&1 | tee log
	grep "skipping $too_old" log
	installed_for_6_1_alone
}

# This hook runs when a kernel is installed.
kernels_install()
{
	local kernel

	# shellcheck disable=SC2016 # for the inner shell
	inside sh -c 'dkms uninstall "$(dkms status | cut -d , -f 1)" --all'
	for kernel in "$root"/lib/modules/*; do
		inside /etc/kernel/postinst.d/dkms "${kernel##*/}"
	done
	installed_for_6_1_alone
}

loads()
{
	"$TOP/tools/vm/run" --kernel 6.1 --root "$root" --no-module --timeout 300 \
		sh -c 'xargs modprobe </etc/modules-load.d/kspan.conf &&
		       stat -c %a /dev/kspan' | grep -x 666
}

uninstalls()
{
	inside make -C checkout uninstall-dkms
	rm -r "$root/checkout"
	diff /dev/null <(find "$root" -path "$root/*kspan*")
}

check "a root" make_root
check "an earlier version" add_earlier_version
check "install replaces it, and skips the old kernel" installs
check "installing either kernel succeeds" kernels_install
check "the module loads in 6.1" loads
check "uninstall" uninstalls
finish

#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What "make install" leaves is enough, once the sources have gone.

# shellcheck source=selftests/tap.sh
. "$TOP/selftests/tap.sh"

prefix="$PWD/a prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
unset MAKEFLAGS BUILD KSPAN_CACHE

make_in_sources()
{
	make -s -j"$(nproc)" -C sources CFLAGS=-O1 KDIR=/nonexistent "$@"
}

stages_and_uninstalls()
{
	local layout=(DESTDIR="$PWD/stage" PREFIX=/usr LIBDIR=/usr/lib/other)

	make_in_sources install "${layout[@]}"
	stage/usr/bin/kspan run printenv LD_PRELOAD | grep /stage/usr/lib/other/
	if grep -e rpath -e stage stage/usr/lib/other/pkgconfig/*; then false; fi
	make_in_sources uninstall "${layout[@]}"
	diff /dev/null <(find stage ! -type d)
}

on_libshim()
{
	KSPAN_STATS=1 "$@" 2>&1 | grep '^backend '
}

# by_pkg_config SOURCE [--static -static]
by_pkg_config()
{
	pkg-config --cflags --libs kspan "${@:2:1}" |
		xargs cc -Wl,--as-needed -o program "$1" "${@:3}"
	on_libshim ./program
}

by_cmake()
{
	cat >CMakeLists.txt <<-EOF
		cmake_minimum_required(VERSION 3.13)
		project(user C)
		find_package(kspan 999 QUIET)
		if(kspan_FOUND)
		  message(FATAL_ERROR "took a version from the future")
		endif()
		find_package(kspan $(pkg-config --modversion kspan) REQUIRED)
		add_link_options(LINKER:--as-needed)
		foreach(library shim shim_static)
		  foreach(source calls unaware)
		    add_executable(\${source}-\${library} \${source}.c)
		    target_link_libraries(\${source}-\${library} kspan::\${library})
		  endforeach()
		endforeach()
		find_package(PkgConfig)
		pkg_check_modules(kspan REQUIRED IMPORTED_TARGET kspan)
		add_executable(by-pkg-config unaware.c)
		target_link_libraries(by-pkg-config PkgConfig::kspan)
	EOF
	cmake -B cmake -DCMAKE_PREFIX_PATH="$prefix"
	cmake --build cmake
	for program in cmake/{{calls,unaware}-shim{,_static},by-pkg-config}; do
		on_libshim "$program"
	done
	if ldd cmake/calls-shim_static | grep libshim; then false; fi
}

versions_agree()
{
	local version

	version=$(pkg-config --modversion kspan)
	grep -x "## $version" "$TOP/CHANGELOG.md"
	[ "$("$prefix/bin/kspan" --version)" = "kspan $version" ]
	objdump -p "$prefix/lib/libshim.so" | grep 'SONAME *libshim\.so\.[0-9]'
}

manual_is_whole()
{
	local page name

	for page in "$prefix"/share/man/man?/*; do
		[ -L "$page" ] ||
			diff /dev/null <(man --warnings -l "$page" 2>&1 >/dev/null)
	done
	nm -D --defined-only "$prefix/lib/libshim.so" | grep -o 'kspan_[a-z_]*' |
		while read -r name; do
			man -M "$prefix/share/man" -w 3 "$name"
		done
}

mkdir sources
cp -r "$TOP"/{Makefile,CHANGELOG.md,docs,kmod,libshim,selftests,tools,uapi} sources
check "install" make_in_sources install PREFIX="$prefix"
check "DESTDIR, LIBDIR and uninstall" stages_and_uninstalls
rm -rf sources

cat >calls.c <<-EOF
	#include <kspan.h>
	#include <kspan_uapi.h>
	int main(void) { return !kspan_malloc(KSPAN_PAGE_SIZE); }
EOF
echo 'int main(void) { return 0; }' >unaware.c
for source in calls.c unaware.c; do
	check "pkg-config, $source" by_pkg_config $source
	check "pkg-config --static, $source" by_pkg_config $source --static -static
done
check "CMake" by_cmake
check "kspan run" on_libshim "$prefix/bin/kspan" run true
check "versions" versions_agree
check "manual pages" manual_is_whole
finish

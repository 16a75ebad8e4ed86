# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by "fetch": unpacks Debian's packages into the current directory. They
# are those of this machine's release, until use_suite chooses another.

# mirror LABEL: where this machine gets that archive.
mirror()
{
	# shellcheck disable=SC2016 # apt's own variable
	env -u APT_CONFIG apt-get indextargets --format '$(REPO_URI)' \
		"Label: $1" | sed -n 1p | grep .
}

sources_of()
{
	local uri

	uri=$(mirror Debian) ||
		die "apt knows no mirror: this needs Debian and apt-get update"
	echo "deb $uri $1 main"
	if [[ $1 != *-backports ]] && uri=$(mirror Debian-Security); then
		echo "deb $uri $1-security main"
	fi
}

# use_suite SUITE ARCHITECTURE: gives apt a state of our own, in which nothing
# is installed. Call it in a subshell.
use_suite()
{
	apt_state=$(mktemp -d)
	trap 'rm -rf "$apt_state"' EXIT
	mkdir -p "$apt_state"/{lists,archives}/partial
	touch "$apt_state/status"
	sources_of "$1" >"$apt_state/sources.list"
	# Read last, so that it overrides the machine's settings and hooks.
	cat >"$apt_state/overrides" <<-EOF
		Dir::State "$apt_state";
		Dir::State::status "$apt_state/status";
		Dir::Cache "$apt_state";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Etc::sourcelist "$apt_state/sources.list";
		Dir::Etc::sourceparts "/dev/null";
		Dir::Etc::preferences "/dev/null";
		Dir::Etc::preferencesparts "/dev/null";
		APT::Default-Release "";
		APT::Architecture "$2";
		#clear APT::Architectures;
		APT::Architectures { "$2"; "amd64"; };
		#clear APT::Update;
	EOF
	echo "Dir::Etc::main \"$apt_state/overrides\";" >"$apt_state/apt.conf"
	export APT_CONFIG=$apt_state/apt.conf
	apt_get update --error-on=any
}

apt_get()
{
	# For root, apt notes that its own user cannot write here.
	apt-get -qq -o Acquire::Retries=3 "$@" 2>&1 | sed /unsandboxed/d
}

# dependencies PACKAGE PATTERN
dependencies()
{
	apt-cache depends "$1" | sed -n 's/^ *Depends: //p' | grep -E "^($2)" ||
		die "apt knows no $1: this needs Debian and apt-get update"
}

# extract FILE [TAR-ARGUMENT...]
extract()
{
	dpkg-deb --fsys-tarfile "$1" |
		tar -x --keep-directory-symlink --wildcards "${@:2}"
	rm "$1"
}

# unpack PACKAGE [TAR-ARGUMENT...]
unpack()
{
	say "downloading $1 into $PWD"
	apt_get download "$1"
	extract "${1%:*}"_*.deb "${@:2}"
}

# Unpacks packages with all that they depend on. It must follow use_suite.
unpack_with_dependencies()
{
	local file

	say "downloading $* into $PWD"
	apt_get install -y --download-only --no-install-recommends "$@"
	for file in "$apt_state"/archives/*.deb; do
		extract "$file" --exclude='./usr/share/'{doc,locale,man}
	done
}

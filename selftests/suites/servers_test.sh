# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Servers and sandboxed programs behave on the module as they do on glibc.
# shellcheck disable=SC2317 # "check" calls the functions

# shellcheck source=selftests/preload.sh
. "$TOP/selftests/preload.sh"

if [ -z "${KSPAN_GUEST-}" ]; then
	ktap_skip_all "takes ports and mounts over /etc/passwd: for guests only"
	exit "$KSFT_SKIP"
fi
servers=$BUILD/selftests/suites/servers/usr/sbin
php=$BUILD/selftests/suites/php

# A server that was preloaded has a heap in the module, and any other has none.
expect_attached()
{
	local pid rows

	for pid; do
		rows=$(awk -v pid="$pid" '$1 == pid' /proc/kspan/procs | wc -l)
		[ "$rows" = "$((${#LD_PRELOAD} > 0))" ] ||
			{ echo "process $pid has $rows rows"; return 1; }
	done
}

# configure_nginx GREETING
configure_nginx()
{
	cat >nginx.conf <<-END
	daemon off;
	user root;
	worker_processes 2;
	pid nginx.pid;
	events {}
	http {
		access_log off;
		client_body_temp_path temp; proxy_temp_path temp;
		fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
		server {
			listen 127.0.0.1:8080;
			root .;
			gzip on;
			gzip_types *;
			location /greeting { return 200 $1; }
			location /page.php {
				fastcgi_pass 127.0.0.1:9000;
				fastcgi_param SCRIPT_FILENAME $PWD/page.php;
				fastcgi_param REQUEST_METHOD \$request_method;
				fastcgi_param QUERY_STRING \$query_string;
			}
		}
	}
	END
}

greets_with()
{
	[ "$(curl -s http://127.0.0.1:8080/greeting)" = "$1" ]
}

nginx_reloads_under_load()
{
	local master load

	seq 5000 >page
	configure_nginx before
	"$servers/nginx" -p "$PWD" -c nginx.conf -e errors &
	master=$!
	await 60 greets_with before

	wrk -t 1 -c 16 -d 4s --timeout 60s -H 'Accept-Encoding: gzip' \
		http://127.0.0.1:8080/page >load &
	load=$!
	sleep 2
	configure_nginx after
	kill -HUP $master
	await 60 greets_with after
	wait $load
	expect_attached $master "$(pgrep -n -P $master)"

	grep -E '^ *[1-9][0-9]* requests in' -q load
	grep -c Non-2xx load || true
	curl -s --compressed http://127.0.0.1:8080/page | cmp - page
	kill -QUIT $master
	wait $master
	# A worker that crashed would be replaced, and leave only this trace.
	cat errors
}

# PHP opens each extension with RTLD_DEEPBIND.
configure_php()
{
	export PHPRC=$PWD PHP_INI_SCAN_DIR=$php/conf.d
	cp "$TOP/selftests/suites/page.php" .
	cat >php.ini <<-END
	extension_dir = $php/extensions
	opcache.memory_consumption = 16
	opcache.file_update_protection = 0
	END
}

# request_pages PORT
request_pages()
{
	local page=http://127.0.0.1:$1/page.php

	await 60 curl -sf -o first "$page?n=0"
	grep -w 'Zend OPcache' first | grep -w FFI
	curl -sSf "$page?n=[1-6]"
}

php_serves_requests()
{
	local server

	configure_php
	"$php/php" -S 127.0.0.1:8081 2>log &
	server=$!
	request_pages 8081
	expect_attached $server
	kill -INT $server
	wait $server
}

# Each worker exits after two requests, and another is forked.
php_fpm_serves_requests()
{
	local master proxy

	configure_php
	cat >fpm.conf <<-END
	error_log = $PWD/log
	[pool]
	listen = 127.0.0.1:9000
	pm = static
	pm.max_children = 2
	pm.max_requests = 2
	END
	"$php/php-fpm" --nodaemonize --allow-to-run-as-root -y "$PWD/fpm.conf" &
	master=$!
	configure_nginx unused
	"$servers/nginx" -p "$PWD" -c nginx.conf -e errors &
	proxy=$!
	request_pages 8080
	expect_attached $master
	await 60 grep -q 'exited with code 0' log
	kill -QUIT $master $proxy
	wait $master
	wait $proxy
	grep -c 'exited on signal' log || true
}

redis()
{
	redis-cli -h 127.0.0.1 "$@"
}

redis_says()
{
	redis info persistence 2>&1 | grep "^$1" >/dev/null
}

# The server is this binary under another name.
start_redis()
{
	(exec -a redis-server redis-check-rdb --bind 127.0.0.1 --save '' \
		--enable-debug-command yes --logfile log) &
	server=$!
	await 60 redis_says loading:0
}

stop_redis()
{
	redis shutdown nosave
	wait "$server"
}

# Each command has the same effect in any order, so the digests can be compared.
load_redis()
{
	redis-benchmark -h 127.0.0.1 -q -c 8 -P 16 -n 10000 "$@" >/dev/null
}

redis_saves_under_load()
{
	local server

	start_redis
	redis debug populate 20000 key 300
	load_redis rpush list element
	expect_attached "$server"
	redis debug digest

	redis bgsave
	load_redis append text 0123456789
	redis eval 'for i = 0, 9999 do redis.call("del", "key:" .. i) end' 0
	await 120 redis_says rdb_bgsave_in_progress:0
	redis_says rdb_last_bgsave_status:ok
	redis debug reload nosave
	redis debug digest
	load_redis incr counter
	redis debug reload
	redis debug digest
	stop_redis
}

# man runs its formatters under a seccomp filter.
format_manual()
{
	{
		echo '.TH NUMBERS 7'
		echo '.SH DESCRIPTION'
		seq -f '.B item %g' 2000
	} | gzip >numbers.7.gz
	MANWIDTH=72 man -l numbers.7.gz | grep item | cksum
}

log_in()
{
	ssh -F none -q -p 2222 -i key -o BatchMode=yes \
		-o StrictHostKeyChecking=no -o UserKnownHostsFile=known_hosts \
		root@127.0.0.1 "$@"
}

# sshd closes every descriptor, and authenticates in a chroot under seccomp.
ssh_login()
{
	local server

	ssh-keygen -q -t ed25519 -N '' -f key
	"$servers/sshd" -D -E "$PWD/log" -f /dev/null -h "$PWD/key" \
		-o ListenAddress=127.0.0.1:2222 -o PidFile=none \
		-o StrictModes=no -o "AuthorizedKeysFile=$PWD/key.pub" &
	server=$!
	await 60 grep -qs listening log
	expect_attached $server
	seq 200000 | log_in 'id -un; cksum' || { cat log; return 1; }
	kill $server
	wait $server
}

printf '%s\n' 'root::0:0::/tmp:/bin/sh' 'sshd:*:100:100::/run/sshd:/bin/false' \
	'man:*:6:12::/tmp:/bin/false' >passwd
mount --bind passwd /etc/passwd
mkdir -p /run/sshd

check nginx same_as_glibc nginx_reloads_under_load
check php same_as_glibc php_serves_requests
check php-fpm same_as_glibc php_fpm_serves_requests
check redis same_as_glibc redis_saves_under_load
check man same_as_glibc format_manual
check ssh same_as_glibc ssh_login
finish

// SPDX-License-Identifier: MIT
/*
 * Real programs, on the allocator that they inherit through LD_PRELOAD. An
 * operation is one unit of size, and the time includes the program's start.
 */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tools/bench/workloads/workload.h"

#define REDIS_PIPELINE		200
#define REDIS_MAX_VALUE		512
#define REDIS_START_SECONDS	30

static char *format_size(const char *prefix, const struct worker *worker)
{
	char *text;

	verify(asprintf(&text, "%s%zu", prefix, worker->size) > 0);
	return text;
}

/* Has the program, and each that it starts, check who owns its malloc. */
static void preload_check(struct worker *worker)
{
	char *list;

	verify(asprintf(&list, "%s %s", beside_program("owner.so"),
			getenv("LD_PRELOAD") ?: "") > 0);
	setenv("LD_PRELOAD", list, 1);
}

static size_t run(const struct worker *worker, const char *const argv[])
{
	reap(spawn(argv), argv[0]);
	return worker->size;
}

static size_t run_python(struct worker *worker)
{
	setenv("PYTHONMALLOC", "malloc", 1);
	setenv("PYTHONHASHSEED", "1", 1);
	return run(worker, (const char *[]){
		"/usr/bin/python3", "-S", beside_program("programs/index.py"),
		format_size("", worker), NULL });
}

static size_t run_perl(struct worker *worker)
{
	setenv("PERL_HASH_SEED", "1", 1);
	return run(worker, (const char *[]){
		"/usr/bin/perl", beside_program("programs/index.pl"),
		format_size("", worker), NULL });
}

static size_t run_gxx(struct worker *worker)
{
	return run(worker, (const char *[]){
		"/usr/bin/g++", "-O2", "-S", "-o", "/dev/null",
		format_size("-DCOPIES=", worker),
		beside_program("programs/sorts.cc"), NULL });
}

static size_t run_sqlite(struct worker *worker)
{
	return run(worker, (const char *[]){
		"/usr/bin/sqlite3", "-bail", "-cmd",
		format_size(".parameter set @rows ", worker),
		"-init", "/dev/null", "-batch", ":memory:",
		worker->state, NULL });
}

static void sqlite_setup(struct worker *worker)
{
	preload_check(worker);
	verify(asprintf((char **)&worker->state, ".read '%s'",
			beside_program("programs/index.sql")) > 0);
}

static struct {
	pid_t pid;
	FILE *requests, *replies;
} redis;

static int redis_connect(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	for (int waited_ms = 0; connect(fd, address, sizeof(*address));
	     waited_ms++) {
		if (waited_ms == REDIS_START_SECONDS * 1000)
			err(1, "cannot reach redis-server");
		usleep(1000);
	}
	return fd;
}

static void redis_setup(struct worker *worker)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char directory[] = "/tmp/kspan-bench-XXXXXX";
	int fd;

	if (!mkdtemp(directory))
		err(1, "%s", directory);
	sprintf(address.sun_path, "%s/socket", directory);
	preload_check(worker);
	redis.pid = fork_tied();
	if (!redis.pid) {
		/* The same binary, from a package that starts no daemon. */
		execl("/usr/bin/redis-check-rdb", "redis-server", "--port", "0",
		      "--unixsocket", address.sun_path, "--dir", directory,
		      "--save", "", "--logfile", "/dev/null", NULL);
		err(1, "cannot run redis-server");
	}
	fd = redis_connect(&address);
	redis.requests = fdopen(fd, "w");
	redis.replies = fdopen(dup(fd), "r");
	unlink(address.sun_path);
	rmdir(directory);
}

/* Each command used here has a reply of one line. */
static void redis_await(size_t replies)
{
	char line[256];

	fflush(redis.requests);
	while (replies--)
		if (!fgets(line, sizeof(line), redis.replies) || *line == '-')
			errx(1, "redis-server refused a command or died");
}

static size_t redis_step(struct worker *worker)
{
	char value[REDIS_MAX_VALUE];

	memset(value, 'v', sizeof(value));
	for (size_t i = 1; i <= worker->size; i++) {
		int length = random_size(&worker->random, 16, sizeof(value));
		size_t key = random_below(&worker->random, worker->size);

		fprintf(redis.requests,
			"*3\r\n$3\r\nSET\r\n$10\r\n%010zu\r\n$%d\r\n%.*s\r\n"
			"SADD set%zu a%zu b%zu c%zu\r\n",
			key, length, length, value, key / 16, i, i, i);
		if (i % REDIS_PIPELINE == 0)
			redis_await(2 * REDIS_PIPELINE);
	}
	fputs("FLUSHALL SYNC\r\n", redis.requests);
	redis_await(2 * (worker->size % REDIS_PIPELINE) + 1);

	fputs("SHUTDOWN NOSAVE\r\n", redis.requests);
	fflush(redis.requests);
	reap(redis.pid, "redis-server");
	return worker->size;
}

const struct workload program_workloads[] = {
	{ "python", run_python, .sizes = { 5000, 50000 }, .threads = { 1 },
	  .unit_bytes = KIB, .setup = preload_check, .once = true },
	{ "perl", run_perl, .sizes = { 5000, 50000 }, .threads = { 1 },
	  .unit_bytes = KIB, .setup = preload_check, .once = true },
	{ "g++", run_gxx, .sizes = { 2, 20 }, .threads = { 1 },
	  .unit_bytes = MIB, .setup = preload_check, .once = true },
	{ "sqlite", run_sqlite, .sizes = { 4000, 40000 }, .threads = { 1 },
	  .unit_bytes = KIB, .setup = sqlite_setup, .once = true },
	{ "redis", redis_step, .sizes = { 4000, 40000 }, .threads = { 1 },
	  .unit_bytes = KIB, .setup = redis_setup, .once = true },
	{}
};

/* SPDX-License-Identifier: GPL-2.0-only */
/* What all tests share. Nothing here allocates, so it disturbs no figure. */
#ifndef SELFTESTS_COMMON_H
#define SELFTESTS_COMMON_H

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KiB	1024UL
#define MiB	(1024 * KiB)
#define GiB	(1024 * MiB)
#define NOBODY	65534

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/*
 * An assertion for helpers, threads and children, where the harness's own are
 * lost or unsafe. It ends the process, and with it the test.
 */
#define CHECK(condition) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* The same for a comparison of two integers, which it shows. */
#define CHECK_OP(a, op, b) ({						\
	long left_ = (a), right_ = (b);					\
									\
	if (!(left_ op right_))						\
		dprintf(2, "# %ld %s %ld?\n", left_, #op, right_);	\
	(left_ op right_) ? (void)0 :					\
		check_failed(__FILE__, __LINE__, #a " " #op " " #b);	\
})

static inline __attribute__((noreturn)) void
check_failed(const char *file, int line, const char *condition)
{
	dprintf(2, "# %s:%d: failed: %s (errno %d)\n", file, line, condition,
		errno);
	_exit(1);
}

static inline unsigned long setting(const char *name, unsigned long otherwise)
{
	const char *text = getenv(name);

	return text && *text ? strtoul(text, NULL, 0) : otherwise;
}

static inline uint64_t test_seed(void)
{
	return setting("SEED", 1);
}

/* SplitMix64: any @state is a good seed. */
static inline uint64_t random_next(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
	return random_next(state) % bound;
}

/* From 1 to @most, each doubling about as likely as the next. */
static inline size_t random_size(uint64_t *state, size_t most)
{
	size_t bound = 2UL << random_below(state, 64 - __builtin_clzl(most));

	return 1 + random_below(state, bound < most ? bound : most);
}

static inline bool all_bytes_are(const void *block, size_t size, int value)
{
	const unsigned char *bytes = (const unsigned char *)block;

	return !size || (bytes[0] == (unsigned char)value &&
			 !memcmp(bytes, bytes + 1, size - 1));
}

static inline size_t cpu_page_size(void)
{
	return sysconf(_SC_PAGESIZE);
}

/* Makes a block resident, far faster than memset() under emulation. */
static inline void touch_pages(void *block, size_t size, char value)
{
	for (size_t offset = 0; offset < size; offset += 4 * KiB)
		((char *)block)[offset] = value;
}

static inline bool pages_hold(const void *block, size_t size, char value)
{
	for (size_t offset = 0; offset < size; offset += 4 * KiB)
		if (((const char *)block)[offset] != value)
			return false;
	return true;
}

static inline uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* Polls for up to @seconds, and tells whether @condition came true. */
#define EVENTUALLY(seconds, condition) ({			\
	uint64_t deadline_ = now_ms() + (seconds) * 1000;	\
	bool met_;						\
								\
	while (!(met_ = (condition)) && now_ms() < deadline_)	\
		usleep(20000);					\
	met_;							\
})

/* Reads to the end, or until @text is full, and terminates it. */
static inline size_t read_text(int fd, char *text, size_t size)
{
	size_t length = 0;
	ssize_t got;

	while ((got = read(fd, text + length, size - 1 - length)) > 0)
		length += got;
	text[length] = '\0';
	return length;
}

static inline size_t read_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	size_t length;

	CHECK(fd >= 0);
	length = read_text(fd, text, size);
	close(fd);
	return length;
}

static inline bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);

	close(fd);
	return written;
}

/* The number on the line of @text that starts "@name " or "@name:". */
static inline long text_field(const char *text, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!strncmp(line, name, length) && strchr(" :", line[length]))
			return strtol(line + length + 1, NULL, 10);
	}
	check_failed(__FILE__, __LINE__, name);
}

static inline long file_field(const char *path, const char *name)
{
	char text[8 * KiB];

	read_file(path, text, sizeof(text));
	return text_field(text, name);
}

/* Resident anonymous bytes. Unlike "status", this file's figure is exact. */
static inline long anonymous_rss(void)
{
	return file_field("/proc/self/smaps_rollup", "Anonymous") * KiB;
}

/* Counts the CPU's pages that lie wholly in the block. */
static inline size_t resident_bytes(const void *block, size_t size)
{
	size_t page = cpu_page_size(), resident = 0;
	uintptr_t at = ((uintptr_t)block + page - 1) & -page;
	uintptr_t end = ((uintptr_t)block + size) & -page;
	unsigned char present[1024];

	while (at < end) {
		size_t pages = (end - at) / page;

		if (pages > sizeof(present))
			pages = sizeof(present);
		CHECK(!mincore((void *)at, pages * page, present));
		for (size_t i = 0; i < pages; i++)
			resident += present[i] & 1 ? page : 0;
		at += pages * page;
	}
	return resident;
}

static inline void become_user(uid_t id)
{
	CHECK(!setgroups(0, NULL));
	CHECK(!setresgid(id, id, id));
	CHECK(!setresuid(id, id, id));
}

/* The wait status: 0 if the child exited with 0. */
static inline int wait_for(pid_t child)
{
	int status;

	CHECK_OP(waitpid(child, &status, __WALL), ==, child);
	return status;
}

static inline bool killed_by(int status, int signal)
{
	return WIFSIGNALED(status) && WTERMSIG(status) == signal;
}

/* Runs statements in a child, which then exits with 0, and gives its pid. */
#define SPAWN(...) ({			\
	pid_t child_ = fork();		\
					\
	CHECK(child_ >= 0);		\
	if (!child_) {			\
		__VA_ARGS__;		\
		_exit(0);		\
	}				\
	child_;				\
})

#define IN_CHILD(...) wait_for(SPAWN(__VA_ARGS__))

/* qemu-user has its own RSS, limits, threads and system calls. */
static inline bool emulated_cpu(void)
{
	return getenv("EMULATOR");
}

#endif /* SELFTESTS_COMMON_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The uapi fuzzer. To teach it something, define a FUZZ_ACTION() in any
 * fuzz_*.c file.
 *
 * Every fuzzing process, and the canary, has the same window of addresses, so
 * that a mix-up of address spaces would hit something. Only pages of the window
 * and pages far from any mapping are ever made an arena: a process that frees
 * its own stack tests nothing.
 */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#include "client.h"

#define WINDOW		(1UL << 27)		/* a page number */
#define WINDOW_PAGES	(16 * BLOCK)

/* The start of the window is guarded: see guards_check(). */
#define GUARD_PAGES	32UL
#define GUARDS_END	(WINDOW + 3 * GUARD_PAGES)
#define READ_ONLY_GUARD	address_of(WINDOW)

/* This lies in the rest, and so can be unmapped or put like any page. */
#define MAILBOX		((struct kspan_mailbox *)address_of(WINDOW + BLOCK))

#define FUZZ_USER	NOBODY
#define CANARY_USER	(NOBODY - 1)

/**
 * struct fuzzer - one thread of a fuzzing process
 * @seed: Of all its choices.
 * @fd: The device.
 * @forks: How many more times it may fork.
 * @canary: Another user's process.
 * @held: Runs that it was handed lately, which make nearly valid requests.
 */
struct fuzzer {
	uint64_t seed;
	int fd;
	int forks;
	pid_t canary;
	__u64 held[16];
};

/* @run tells whether the kernel agreed. A fault in it ends only the action. */
struct fuzz_action {
	const char *name;
	unsigned int weight;
	bool (*run)(struct fuzzer *fuzzer);
};

#define FUZZ_ACTION(name, weight)					\
	static bool fuzz_##name(struct fuzzer *fuzzer);			\
	static const struct fuzz_action action_##name			\
		__attribute__((section("fuzz_actions"), used, aligned(8))) = \
		{ #name, weight, fuzz_##name };				\
	static bool fuzz_##name(struct fuzzer *fuzzer)

static inline uint64_t pick(struct fuzzer *fuzzer, uint64_t bound)
{
	return random_below(&fuzzer->seed, bound);
}

static inline bool one_in(struct fuzzer *fuzzer, uint64_t odds)
{
	return !pick(fuzzer, odds);
}

#define PICK(fuzzer, ...) \
	((uint64_t[]){ __VA_ARGS__ } \
	 [pick(fuzzer, LENGTH(((uint64_t[]){ __VA_ARGS__ })))])

/* Any number, but mostly one near a power of two. */
static inline uint64_t pick_number(struct fuzzer *fuzzer)
{
	return one_in(fuzzer, 4) ? random_next(&fuzzer->seed) :
	       (2UL << pick(fuzzer, 64)) + pick(fuzzer, 5) - 3;
}

/* An address that the kernel may fail to read or write. */
static inline uint64_t pick_bad_pointer(struct fuzzer *fuzzer)
{
	return PICK(fuzzer, 0, -8UL, 1UL << 63, (uintptr_t)READ_ONLY_GUARD,
		    (uintptr_t)address_of(WINDOW + WINDOW_PAGES) - 12,
		    (uintptr_t)address_of(WINDOW + 2 * BLOCK +
					  pick(fuzzer, 8 * BLOCK)) - 4);
}

/* A run of the window, from @least up. */
__u64 pick_run(struct fuzzer *fuzzer, __u64 least);

/* Maps the mailbox afresh. */
bool attach_afresh(struct fuzzer *fuzzer);

void guards_create(void);
void guards_relock(void);
void guards_check(void);

void fuzz_steps(struct fuzzer *fuzzer, unsigned long steps);

#endif /* SELFTESTS_FUZZ_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/* Work for any malloc, which checks its own data as it goes. */
#ifndef SELFTESTS_WORKLOAD_H
#define SELFTESTS_WORKLOAD_H

#include "selftests/lib/libc.h"
#include "selftests/scenario.h"

/* A count of repeats, cut down under emulation: not for the tries at a race. */
static inline unsigned long scaled(unsigned long count)
{
	return getenv("KSPAN_GUEST") || emulated_cpu() ? count / 20 : count;
}

static inline bool is_aligned(const void *ptr, size_t alignment)
{
	return ptr && !((uintptr_t)ptr % alignment);
}

/* Hides a value, so that the compiler neither warns of it nor acts on it. */
#define OPAQUE(value) ({				\
	__auto_type hidden_ = (value);			\
							\
	__asm__ volatile("" : "+r"(hidden_));		\
	hidden_;					\
})

/* Resident blocks that are chained through their own heads. */
struct link {
	struct link *next;
	size_t length;
	char data[];
};

/* About @total bytes in blocks of mixed sizes, with data up to @most. */
static inline struct link *chain_make(size_t total, size_t most, char mark)
{
	struct link *chain = NULL, *link;
	uint64_t seed = test_seed();

	for (size_t made = 0; made < total;) {
		size_t length = random_size(&seed, most);

		link = malloc(sizeof(*link) + length);
		CHECK(link);
		*link = (struct link){ chain, length };
		touch_pages(link->data, length, mark);
		chain = link;
		made += sizeof(*link) + length;
	}
	return chain;
}

/* Checks each block's @mark, and frees it. */
static inline void chain_free(struct link *chain, char mark)
{
	while (chain) {
		struct link *next = chain->next;

		CHECK(pages_hold(chain->data, chain->length, mark));
		free(chain);
		chain = next;
	}
}

static inline void burst(size_t total)
{
	chain_free(chain_make(total, 64 * KiB, 'b'), 'b');
}

struct slot {
	char *block;
	size_t size;
	char mark;
};

static inline void slot_check(const struct slot *slot)
{
	CHECK(pages_hold(slot->block, slot->size, slot->mark));
	CHECK(!slot->block || slot->block[slot->size - 1] == slot->mark);
}

/* Replaces the slot's block by one of @size, by a call of its choosing. */
static inline void slot_replace(struct slot *slot, size_t size, uint64_t *seed)
{
	size_t alignment = 16, kept = size < slot->size ? size : slot->size;
	unsigned int call = random_below(seed, 8);

	slot_check(slot);
	if (call)
		free(slot->block);

	if (call == 0) {
		slot->block = realloc(slot->block, size);
		CHECK(slot->block && pages_hold(slot->block, kept, slot->mark));
	} else if (call == 1) {
		slot->block = calloc(1, size);
		CHECK(slot->block && pages_hold(slot->block, size, 0));
	} else if (call == 2) {
		alignment <<= random_below(seed, 12);
		slot->block = memalign(alignment, size);
	} else {
		slot->block = malloc(size);
	}
	CHECK(is_aligned(slot->block, alignment));

	slot->size = size;
	slot->mark = 1 + random_below(seed, 255);
	touch_pages(slot->block, size, slot->mark);
	slot->block[size - 1] = slot->mark;
}

/* Random replacement among blocks of up to @most bytes; leaves nothing. */
static inline void churn(uint64_t seed, unsigned long steps, size_t most)
{
	struct slot slots[64] = { 0 };

	while (steps--)
		slot_replace(&slots[random_below(&seed, LENGTH(slots))],
			     random_size(&seed, most), &seed);
	for (size_t i = 0; i < LENGTH(slots); i++) {
		slot_check(&slots[i]);
		free(slots[i].block);
	}
}

/* Goes through every tier: maps, moves, releases and reuses memory. */
static inline void exercise_heap(void)
{
	struct link *survivors = chain_make(256 * KiB, 4 * KiB, 's');
	char *block = NULL;

	churn(test_seed(), 300, 1 * MiB);
	burst(4 * MiB);
	for (size_t size = 1 * MiB; size <= 64 * MiB; size *= 4) {
		block = realloc(block, size);
		CHECK(block && (size == 1 * MiB || block[size / 4 - 1] == 'r'));
		block[size - 1] = 'r';
	}
	free(block);
	malloc_trim(0);
	churn(test_seed() + 1, 300, 1 * MiB);
	chain_free(survivors, 's');
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, body, argument));
	return thread;
}

static inline void *join_thread(pthread_t thread)
{
	void *result;

	CHECK(!pthread_join(thread, &result));
	return result;
}

static inline bool defined_by_libshim(const char *name)
{
	Dl_info info;

	return dladdr(dlsym(RTLD_DEFAULT, name), &info) &&
	       strstr(info.dli_fname, "libshim");
}

/* For a function BEFORE_CONSTRUCTORS(), which cannot use getenv() yet. */
static inline bool has_setting(char **environment, const char *setting)
{
	while (*environment && strcmp(*environment, setting))
		environment++;
	return *environment;
}

#endif /* SELFTESTS_WORKLOAD_H */

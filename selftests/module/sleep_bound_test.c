// SPDX-License-Identifier: GPL-2.0-only
/*
 * A sleeping process keeps at most the pages that its live blocks lie on, plus
 * a tenth, plus 12 MiB, plus 32 KiB a thread, however it got there. A child goes
 * through random phases, and stops after each while its parent measures it.
 */
#include <pthread.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "uapi/kspan_uapi.h"

#define PHASE_BYTES	(40 * MiB)
#define NR_SLOTS	(1UL << 15)
#define MAX_THREADS	64
#define STACK_BYTES	(128 * KiB)
#define LARGEST		(512 * KiB)

/* Coprime to any count of slots, so that it visits them all. */
#define SCATTER		40503

enum action { THIN, SHIFT, CYCLE, NR_ACTIONS };

/**
 * struct phase - what every thread does with its share of the slots
 * @action: Fill and free; fill and replace by another size; or fill and empty
 *	a few times, and then fill and free.
 * @size: Of each block, or the most if @mixed.
 * @mixed: Sizes are random.
 * @keep_one_in: This many blocks go for each that is left until the next phase.
 * @stride: Between slots that are freed in a row.
 * @swap: Threads free their neighbour's blocks.
 * @chat: Threads allocate a little before they sleep.
 */
struct phase {
	enum action action;
	size_t size;
	bool mixed;
	unsigned int keep_one_in;
	unsigned int stride;
	bool swap;
	bool chat;
};

/* Shared with the parent, and so no part of the child's anonymous memory. */
static struct board {
	struct phase phase;
	struct slot {
		char *block;
		size_t size;
	} slots[NR_SLOTS];
} *board;

static unsigned int nr_threads;
static pthread_barrier_t barrier;

struct worker {
	unsigned int number;
	uint64_t seed;
};

static size_t share_length(void)
{
	return NR_SLOTS / nr_threads;
}

static struct slot *share_of(unsigned int number)
{
	return board->slots + number % nr_threads * share_length();
}

static size_t make(struct slot *slot, size_t size)
{
	*slot = (struct slot){ malloc(size), size };
	CHECK(slot->block);
	touch_pages(slot->block, size, (char)size);
	return size;
}

static size_t drop(struct slot *slot)
{
	size_t size = slot->size;

	CHECK(pages_hold(slot->block, size, (char)size));
	free(slot->block);
	*slot = (struct slot){ 0 };
	return size;
}

static size_t next_size(struct worker *worker)
{
	const struct phase *phase = &board->phase;

	return phase->mixed ? random_size(&worker->seed, phase->size) :
			      phase->size;
}

static void fill(struct worker *worker)
{
	struct slot *share = share_of(worker->number);
	size_t bytes = 0;

	for (size_t i = 0; i < share_length(); i++) {
		if (!share[i].block && bytes < PHASE_BYTES / nr_threads)
			bytes += make(&share[i], next_size(worker));
	}
}

/* With @replace, bigger blocks take their place, and the heap does not fall. */
static void thin(struct worker *worker, unsigned int keep_one_in, bool replace)
{
	const struct phase *phase = &board->phase;
	struct slot *share = share_of(worker->number + phase->swap);
	long owed = 0;

	for (size_t i = 0; i < share_length(); i++) {
		struct slot *slot = &share[i * phase->stride % share_length()];

		if (!slot->block || !random_below(&worker->seed, keep_one_in))
			continue;
		owed += drop(slot);
		if (replace && owed > 0)
			owed -= make(slot, next_size(worker) * 3 / 2);
	}
}

static void fill_and_thin(struct worker *worker, unsigned int keep_one_in,
			  bool replace)
{
	fill(worker);
	pthread_barrier_wait(&barrier);
	thin(worker, keep_one_in, replace);
	pthread_barrier_wait(&barrier);
}

static void run_phase(struct worker *worker)
{
	const struct phase *phase = &board->phase;

	for (int round = 0; phase->action == CYCLE && round < 2; round++)
		fill_and_thin(worker, UINT_MAX, false);
	fill_and_thin(worker, phase->keep_one_in, phase->action == SHIFT);

	for (int i = 0; phase->chat && i < 8; i++) {
		struct slot slot;

		make(&slot, random_size(&worker->seed, 64 * KiB));
		drop(&slot);
	}
}

/* The first thread stops them all, until the parent has a new phase. */
static void *work(void *number)
{
	struct worker worker = { (uintptr_t)number };

	worker.seed = test_seed() * MAX_THREADS + worker.number;
	for (;;) {
		if (!worker.number)
			stand_still();
		pthread_barrier_wait(&barrier);
		run_phase(&worker);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void run_threads(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(!pthread_barrier_init(&barrier, NULL, nr_threads));
	CHECK(!pthread_attr_init(&attributes));
	CHECK(!pthread_attr_setstacksize(&attributes, STACK_BYTES));
	for (uintptr_t i = 1; i < nr_threads; i++)
		CHECK(!pthread_create(&thread, &attributes, work, (void *)i));
	work(NULL);
}

static struct phase random_phase(uint64_t *seed, enum action action)
{
	struct phase phase = { .action = action };

	phase.size = 64 * random_size(seed, LARGEST / 64);
	phase.mixed = !random_below(seed, 3);
	phase.keep_one_in = 4 * random_size(seed, 64);
	phase.stride = random_below(seed, 2) ? SCATTER : 1;
	phase.swap = random_below(seed, 2);
	phase.chat = random_below(seed, 2);
	return phase;
}

/* The bytes of the pages that live blocks lie on. */
static size_t pinned_bytes(void)
{
	uintptr_t low = UINTPTR_MAX, high = 0;
	size_t pages = 0;
	char *seen;

	for (struct slot *at = board->slots; at < board->slots + NR_SLOTS; at++) {
		uintptr_t page = (uintptr_t)at->block / KSPAN_PAGE_SIZE;

		if (at->block && page < low)
			low = page;
		if (page > high)
			high = page;
	}
	if (!high)
		return 0;

	seen = map_private(high - low + LARGEST, MAP_NORESERVE);
	for (struct slot *at = board->slots; at < board->slots + NR_SLOTS; at++) {
		uintptr_t start = (uintptr_t)at->block;

		for (uintptr_t page = start / KSPAN_PAGE_SIZE;
		     page * KSPAN_PAGE_SIZE < start + at->size; page++) {
			pages += !seen[page - low];
			seen[page - low] = true;
		}
	}
	munmap(seen, high - low + LARGEST);
	return pages * KSPAN_PAGE_SIZE;
}

static bool sleeps_within_bound(pid_t child)
{
	const struct phase *phase = &board->phase;
	long pinned = pinned_bytes();
	long bound = pinned + pinned / 10 + 12 * MiB + nr_threads * 32 * KiB;

	/* A larger page of the CPU's stays whole. */
	if (cpu_page_size() > KSPAN_PAGE_SIZE)
		bound *= cpu_page_size() / KSPAN_PAGE_SIZE;
	if (EVENTUALLY(5, anonymous_rss_of(child) <= bound))
		return true;
	dprintf(2, "# %ld KiB for %ld pinned: action %d, size %zu%s, 1 in %u\n",
		anonymous_rss_of(child) / KiB, pinned / KiB, phase->action,
		phase->size, phase->mixed ? " at most" : "", phase->keep_one_in);
	return false;
}

FIXTURE(sleeper) {
	struct rig rig;
};

FIXTURE_VARIANT(sleeper) {
	unsigned int threads;
};

FIXTURE_VARIANT_ADD(sleeper, one_thread) { 1 };
FIXTURE_VARIANT_ADD(sleeper, four_threads) { 4 };
FIXTURE_VARIANT_ADD(sleeper, many_threads) { MAX_THREADS };

FIXTURE_SETUP(sleeper)
{
	rig_save(&self->rig);
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	set_parameter("age_ms", "50");
	nr_threads = variant->threads;
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, board);
}

FIXTURE_TEARDOWN_PARENT(sleeper)
{
	rig_restore(&self->rig);
}

REPEATED_TEST_F(sleeper, keeps_little_more_than_its_live_pages)
{
	uint64_t seed = test_seed() * MAX_THREADS + nr_threads;
	pid_t child = SPAWN_STOPPED(run_threads());
	bool within = true;

	for (int i = 0; within && i < 2 * NR_ACTIONS * runs(); i++) {
		board->phase = random_phase(&seed, i % NR_ACTIONS);
		kill(child, SIGCONT);
		within = sleeps_within_bound(await_stop(child));
	}
	kill(child, SIGKILL);
	EXPECT_TRUE(killed_by(wait_for(child), SIGKILL));
	EXPECT_TRUE(within);
}

TEST_HARNESS_MAIN

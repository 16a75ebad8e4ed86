// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shelves beside an array that says which one has each page, and in what state.
 * Whoever gets a page must find it so marked, so none is lost, got twice or
 * misdescribed, even while a stand-in for the module empties the slots.
 */
#include <pthread.h>
#include <sys/time.h>

#include "libshim/backend/backend.h"
#include "libshim/backend/mailbox.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"
#include "selftests/common.h"
#include "selftests/harness.h"

#define SHARDS		2
#define NR_PAGES	(32 * HUGE_PAGES)
#define FIRST_PAGE	(KSPAN_PAGE_LIMIT / 2 - NR_PAGES / 2)

#define NR_SLOTS	KSPAN_SHELF_SLOTS

/* The first slot is never filled. */
#define MOST_RUNS	(NR_SLOTS - 1)

/* Runs whose edges are a multiple of this far apart may share a hint. */
#define HINT_PERIOD	1024

#define OFF_SHELF	0

static struct kspan_mailbox own_mailbox;
struct kspan_mailbox *mailbox = &own_mailbox;
struct backend_state backend = { .zaps = true };

static u8 marks[NR_PAGES];
static unsigned long runs_reclaimed;

/* Set while nothing else runs, so that each result can be foretold. */
static bool alone;

/* Whose runs backend_put() is to expect. */
static __thread unsigned int current_shard;

static u8 mark_of(unsigned int shard, u64 run)
{
	return 1 + shard * (KSPAN_ZEROED + 1) + kspan_run_state(run);
}

static bool change_mark(unsigned long page, u8 from, u8 to)
{
	return page - FIRST_PAGE < NR_PAGES &&
	       __atomic_compare_exchange_n(&marks[page - FIRST_PAGE], &from, to,
					   false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

static void receive(unsigned int shard, u64 run)
{
	CHECK(!run || kspan_run_pages(run));
	for (u64 page = kspan_run_first(run); page < kspan_run_end(run); page++)
		CHECK(change_mark(page, mark_of(shard, run), OFF_SHELF));
}

static void set_watched(bool watched)
{
	__atomic_store_n(&mailbox->watched, watched, __ATOMIC_SEQ_CST);
}

void *meta_alloc(size_t bytes)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void __attribute__((constructor)) open_shelves(void)
{
	for (unsigned int shard = 0; shard < SHARDS; shard++)
		CHECK(shelf_open(shard));
}

void backend_query(void)
{
	set_watched(true);
}

void backend_put(u64 *runs, unsigned int count)
{
	CHECK_OP(count, <=, KSPAN_BATCH_MAX);
	for (unsigned int i = 0; i < count; i++) {
		CHECK(runs[i]);
		receive(current_shard, runs[i]);
		set_watched(true);
	}
}

static u64 *slots_of(unsigned int shard)
{
	return mailbox->shelves[shard].slots;
}

static void module_empty_slot(unsigned int shard, unsigned int slot)
{
	u64 run = __atomic_exchange_n(&slots_of(shard)[slot], 0,
				      __ATOMIC_SEQ_CST);

	receive(shard, run);
	__atomic_add_fetch(&runs_reclaimed, !!run, __ATOMIC_RELAXED);
}

/* The module takes everything, and looks no more until it is told to. */
static void module_empty_all(void)
{
	set_watched(false);
	for (unsigned int i = 0; i < SHARDS * NR_SLOTS; i++)
		module_empty_slot(i / NR_SLOTS, i % NR_SLOTS);
}

/* One of the runs on a shelf, or zero if it has none. */
static u64 some_run(unsigned int shard, uint64_t *seed)
{
	unsigned int slot = random_size(seed, NR_SLOTS);
	u64 run = 0;

	for (unsigned int i = 0; !run && i < NR_SLOTS; i++)
		run = READ_ONCE(slots_of(shard)[(slot + i) % NR_SLOTS]);
	return run;
}

/* Marks the front of @run, as far as no shelf has it, as on this one. */
static u64 claim(unsigned int shard, u64 run)
{
	unsigned long first = kspan_run_first(run), pages = 0;

	while (pages < kspan_run_pages(run) &&
	       change_mark(first + pages, OFF_SHELF, mark_of(shard, run)))
		pages++;
	return pages ? kspan_run(first, pages, kspan_run_state(run)) : 0;
}

static u64 random_run(unsigned int shard, uint64_t *seed)
{
	unsigned long first = FIRST_PAGE + random_below(seed, NR_PAGES);
	unsigned long pages = random_size(seed, random_below(seed, 16) ? 8 : 512);
	u64 neighbour = random_below(seed, 2) ? some_run(shard, seed) : 0;

	if (neighbour)
		first = random_below(seed, 2) ? kspan_run_end(neighbour) :
			kspan_run_first(neighbour) - pages;
	return kspan_run(first, pages, random_below(seed, 2) ? KSPAN_DIRTY :
			 random_below(seed, 2) ? KSPAN_CLEAN : KSPAN_ZEROED);
}

static u64 front_of(u64 run, unsigned long most)
{
	return kspan_run(kspan_run_first(run), min(kspan_run_pages(run), most),
			 kspan_run_state(run));
}

static bool is_used(u64 run)
{
	return kspan_run_state(run) == KSPAN_DIRTY;
}

/* A used run before zeros, and then the shorter. */
static unsigned long rank_of(u64 run)
{
	return kspan_run_pages(run) + (is_used(run) ? 0 : 2 * NR_PAGES);
}

/* Long used runs are sorted only to within a quarter of their length. */
static void check_choice(u64 got, const u64 *runs, unsigned long least,
			 unsigned long wanted)
{
	u64 best = 0, chosen = 0;

	for (unsigned int i = 0; i < NR_SLOTS; i++) {
		if (kspan_run_pages(runs[i]) < least)
			continue;
		if (!best || rank_of(runs[i]) < rank_of(best))
			best = runs[i];
		if (got == front_of(runs[i], wanted))
			chosen = runs[i];
	}
	CHECK(!got == !best && !got == !chosen);
	CHECK_OP(rank_of(chosen) - rank_of(best), <=,
		 is_used(best) && rank_of(best) >= 32 ? rank_of(best) / 4 : 0);
}

static u64 take_any(unsigned int shard, uint64_t *seed)
{
	unsigned long wanted = random_size(seed, 512);
	unsigned long least = random_size(seed, wanted);
	u64 before[NR_SLOTS], got;

	if (alone)
		memcpy(before, slots_of(shard), sizeof(before));
	got = shelf_take(shard, least, wanted);
	CHECK(!got || kspan_run_pages(got) >= least);
	CHECK_OP(kspan_run_pages(got), <=, wanted);
	if (alone) {
		check_choice(got, before, least, wanted);
		CHECK(!shelf_is_freeing(shard));
	}
	return got;
}

/* If @miss, these two ask for a page that is one off the edge of @run. */
static u64 take_front(unsigned int shard, u64 run, bool miss,
		      unsigned long least)
{
	unsigned long first = kspan_run_first(run) + miss;
	u64 got = shelf_take_at(shard, first, least, 2 * least);

	if (!got)
		return 0;
	CHECK_OP(kspan_run_first(got), ==, first);
	CHECK_OP(kspan_run_pages(got), >=, least);
	CHECK_OP(kspan_run_pages(got), <=, 2 * least);
	CHECK(!alone || got == front_of(run, 2 * least));
	return got;
}

static u64 take_zeros(unsigned int shard, u64 run, bool miss)
{
	unsigned long end = kspan_run_end(run) - miss;
	u64 got = shelf_take_zeros_before(shard, end);

	CHECK(!got || (kspan_run_end(got) == end && !is_used(got)));
	CHECK(!alone || got == (miss || is_used(run) ? 0 : run));
	return got;
}

static u64 take(unsigned int shard, uint64_t *seed)
{
	u64 run = random_below(seed, 2) ? some_run(shard, seed) : 0;
	bool miss = kspan_run_pages(run) > 1 && !random_below(seed, 4);

	if (!run)
		return take_any(shard, seed);
	if (random_below(seed, 2))
		return take_front(shard, run, miss, random_size(seed, 8));
	return take_zeros(shard, run, miss);
}

static void deliver(unsigned int shard)
{
	shelf_deliver(shard);
	if (!alone)
		return;
	CHECK(all_bytes_are(slots_of(shard), NR_SLOTS * sizeof(u64), 0));
	CHECK_OP(shelf_pages(shard), ==, 0);
}

/* Puts as much of @run as no shelf has. */
static void put(unsigned int shard, u64 run)
{
	run = claim(shard, run);
	if (run)
		shelf_put(shard, run);
}

/* Puts outnumber takes for long enough to fill a shelf, and then the reverse. */
static void step(unsigned int number, uint64_t *seed)
{
	unsigned int shard = random_below(seed, SHARDS);

	current_shard = shard;
	if (!random_below(seed, 3000))
		deliver(shard);
	else if (random_below(seed, 8) < (number / 4000 % 2 ? 2 : 7))
		put(shard, random_run(shard, seed));
	else
		receive(shard, take(shard, seed));
}

static void validate_shelf(unsigned int shard, u8 *found)
{
	const u64 *slots = slots_of(shard);
	unsigned long pages = 0;

	for (unsigned int i = 0; i < NR_SLOTS; i++) {
		u64 run = slots[i];
		u8 *at;

		if (!run)
			continue;
		CHECK(mailbox->watched && kspan_run_pages(run));
		at = found + (kspan_run_first(run) - FIRST_PAGE);
		CHECK(all_bytes_are(at, kspan_run_pages(run), OFF_SHELF));
		memset(at, mark_of(shard, run), kspan_run_pages(run));
		pages += kspan_run_pages(run);
	}
	CHECK_OP(shelf_pages(shard), >=, pages);
	CHECK(runs_reclaimed || shelf_pages(shard) == pages);
}

/* The slots have just the marked pages, and the module knows of them. */
static void validate(void)
{
	u8 found[NR_PAGES] = {};

	for (unsigned int shard = 0; shard < SHARDS; shard++)
		validate_shelf(shard, found);
	CHECK(!memcmp(found, marks, NR_PAGES));
}

TEST(agrees_with_the_model)
{
	uint64_t seed = test_seed();
	bool was_full = false;

	alone = true;
	for (unsigned int i = 0; i < 20000; i++) {
		step(i, &seed);
		validate();
		was_full |= slots_of(0)[NR_SLOTS - 1];
	}
	EXPECT_TRUE(was_full);
}

static void put_used(unsigned long offset, unsigned long pages)
{
	put(0, kspan_run(FIRST_PAGE + offset, pages, KSPAN_DIRTY));
	validate();
}

static unsigned int count_runs(void)
{
	unsigned int runs = 0;

	for (unsigned int i = 0; i < NR_SLOTS; i++)
		runs += !!slots_of(0)[i];
	return runs;
}

/* With single pages, four apart. */
static void fill_shelf(void)
{
	for (unsigned long i = 0; i < MOST_RUNS; i++)
		put_used(4 * i, 1);
	CHECK_OP(count_runs(), ==, MOST_RUNS);
}

TEST(a_full_shelf_still_merges_and_then_overflows_whole)
{
	for (int round = 0; round < 2; round++) {
		fill_shelf();
		put_used(4 * (MOST_RUNS - 1) + 1, 1);
		ASSERT_EQ(MOST_RUNS, count_runs());
		put_used(2, 1);
		ASSERT_EQ(0, count_runs());
	}
}

TEST(slots_that_the_module_has_emptied_are_used_again)
{
	fill_shelf();
	module_empty_all();
	EXPECT_EQ(0, shelf_take(0, 1, 1));
	EXPECT_EQ(0, shelf_pages(0));
	fill_shelf();

	/* Here the shelf seems full, and yet the run must not be lost. */
	module_empty_all();
	put_used(2, 1);
	fill_shelf();
}

/* No two edges share a hint, so no neighbour is missed. */
TEST(neighbours_merge_in_any_order)
{
	const unsigned long pages = HINT_PERIOD / 2;
	uint64_t seed = test_seed();

	while (shelf_pages(0) < pages)
		put_used(random_below(&seed, pages), 1);
	EXPECT_TRUE(shelf_is_freeing(0));
	EXPECT_EQ(kspan_run(FIRST_PAGE, pages, KSPAN_DIRTY),
		  shelf_take_at(0, FIRST_PAGE, pages, pages));
}

TEST(a_hint_for_other_pages_joins_and_yields_nothing)
{
	put_used(8, 4);
	put_used(HINT_PERIOD + 8, 4);
	EXPECT_EQ(0, shelf_take_at(0, FIRST_PAGE + 2 * HINT_PERIOD + 8, 1, 1));
	put_used(2 * HINT_PERIOD + 4, 4);
	put_used(3 * HINT_PERIOD + 12, 4);
	EXPECT_EQ(4, count_runs());

	/* The first run has lost its hints, and is still found by length. */
	put_used(12, 4);
	for (int i = 0; i < 5; i++)
		receive(0, shelf_take(0, 4, 4));
	EXPECT_EQ(0, count_runs());
	validate();
}

TEST(a_run_that_the_module_took_is_no_neighbour)
{
	put_used(0, 4);
	put_used(8, 4);
	module_empty_all();
	put_used(4, 4);
	EXPECT_EQ(4, shelf_pages(0));
}

TEST(the_module_empties_slots_between_steps)
{
	uint64_t seed = test_seed();

	alone = true;
	for (unsigned int i = 0; i < 20000; i++) {
		if (!random_below(&seed, 2000))
			module_empty_all();
		else if (!random_below(&seed, 8))
			module_empty_slot(random_below(&seed, SHARDS),
					  random_size(&seed, MOST_RUNS));
		step(i, &seed);
		validate();
	}
}

/* Only a failed check prints, and what it interrupts never does. */
static void on_timer(int signal)
{
	module_empty_all();
}

/* A signal comes between any two instructions, even with one CPU to run on. */
TEST(the_module_empties_slots_within_steps)
{
	struct itimerval soon = { .it_value = { 0, 50 } }, never = {};
	struct sigaction action = { .sa_handler = on_timer };
	uint64_t seed = test_seed();

	ASSERT_EQ(0, sigaction(SIGALRM, &action, NULL));
	for (unsigned int i = 0; i < 200000; i++) {
		/* A periodic timer could starve the steps on a slow machine. */
		if (i % 200 == 0)
			CHECK(!setitimer(ITIMER_REAL, &soon, NULL));
		step(i, &seed);
	}
	ASSERT_EQ(0, setitimer(ITIMER_REAL, &never, NULL));
	EXPECT_GT(runs_reclaimed, 0);
	validate();
}

static unsigned int threads_done;

static void *run_steps(void *seed)
{
	for (unsigned int i = 0; i < 50000; i++)
		step(i, seed);
	__atomic_add_fetch(&threads_done, 1, __ATOMIC_RELAXED);
	return NULL;
}

TEST(threads_race_each_other_and_the_module)
{
	uint64_t seeds[] = { test_seed(), ~test_seed() };
	pthread_t threads[LENGTH(seeds)];

	for (unsigned int i = 0; i < LENGTH(threads); i++)
		CHECK(!pthread_create(&threads[i], NULL, run_steps, &seeds[i]));
	while (READ_ONCE(threads_done) < LENGTH(threads)) {
		module_empty_all();
		usleep(20);
	}
	for (unsigned int i = 0; i < LENGTH(threads); i++)
		CHECK(!pthread_join(threads[i], NULL));
	validate();
}

TEST(a_merged_run_is_never_too_long_to_encode)
{
	u64 longest = kspan_run(1, KSPAN_RUN_MAX_PAGES, KSPAN_CLEAN);
	u64 next = kspan_run(kspan_run_end(longest), 1, KSPAN_CLEAN);

	shelf_put(0, kspan_run(2, KSPAN_RUN_MAX_PAGES - 1, KSPAN_CLEAN));
	shelf_put(0, kspan_run(1, 1, KSPAN_CLEAN));
	shelf_put(0, next);
	EXPECT_EQ(longest, shelf_take(0, 2, ULONG_MAX));
	EXPECT_EQ(next, shelf_take(0, 1, ULONG_MAX));
}

TEST_HARNESS_MAIN

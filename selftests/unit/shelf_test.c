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
#define NR_PAGES	(8 * HUGE_PAGES)
#define FIRST_PAGE	(KSPAN_PAGE_LIMIT / 2 - NR_PAGES / 2)

/* The slot of the run for tiny blocks, and the end of the slots that we use. */
#define TINY_SLOT	0
#define NR_SLOTS	(SHELF_RUNS + 4)

#define OFF_SHELF	0

static struct kspan_mailbox own_mailbox;
struct kspan_mailbox *mailbox = &own_mailbox;
struct backend_state backend = { .zaps = true };

static u8 marks[NR_PAGES];
static unsigned long overflows, runs_reclaimed;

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

void backend_query(void)
{
	set_watched(true);
}

void backend_put(u64 *runs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		CHECK(runs[i]);
		receive(current_shard, runs[i]);
		set_watched(true);
	}
	if (count == SHELF_RUNS - 1)
		__atomic_add_fetch(&overflows, 1, __ATOMIC_RELAXED);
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

/* Marks some pages that are on no shelf as on this one. May return zero. */
static u64 claim(unsigned int shard, uint64_t *seed)
{
	unsigned long first = FIRST_PAGE + random_below(seed, NR_PAGES);
	unsigned long most = random_size(seed, random_below(seed, 8) ? 16 : 512);
	u64 state = random_below(seed, KSPAN_ZEROED + 1), pages = 0;
	u64 neighbour = READ_ONCE(slots_of(shard)[random_below(seed, NR_SLOTS)]);

	if (neighbour && random_below(seed, 2))
		first = random_below(seed, 2) ? kspan_run_end(neighbour) :
			kspan_run_first(neighbour) - most;
	while (pages < most &&
	       change_mark(first + pages, OFF_SHELF,
			   mark_of(shard, kspan_run(0, 0, state))))
		pages++;
	return pages ? kspan_run(first, pages, state) : 0;
}

static u64 front_of(u64 run, unsigned long most)
{
	return kspan_run(kspan_run_first(run), min(kspan_run_pages(run), most),
			 kspan_run_state(run));
}

/* @got must be the front of one of @runs that has @least pages, if any has. */
static void check_choice(u64 got, const u64 *runs, unsigned int count,
			 unsigned long least, unsigned long wanted)
{
	bool possible = false, found = false;

	for (unsigned int i = 0; i < count; i++) {
		if (kspan_run_pages(runs[i]) >= least) {
			possible = true;
			found |= got == front_of(runs[i], wanted);
		}
	}
	CHECK(!alone || (got ? found : !possible));
	CHECK(!got || kspan_run_pages(got) >= least);
	CHECK_OP(kspan_run_pages(got), <=, wanted);
}

static u64 take_any(unsigned int shard, const u64 *before, uint64_t *seed)
{
	unsigned long wanted = random_size(seed, 64);
	unsigned long least = 1 + random_below(seed, wanted);
	u64 got;

	if (random_below(seed, 2)) {
		got = shelf_take(shard, least, wanted);
		check_choice(got, before + 1, SHELF_RUNS - 1, least, wanted);
	} else {
		got = shelf_take_for_tiny(shard, wanted);
		check_choice(got, before, SHELF_RUNS, 1, wanted);
	}
	return got;
}

/* Asks for the pages at one end of @run, or misses that end by a page. */
static u64 take_beside(unsigned int shard, u64 run, uint64_t *seed)
{
	unsigned long least = random_size(seed, 8), wanted = 2 * least;
	bool miss = kspan_run_pages(run) > 1 && !random_below(seed, 4);
	u64 got;

	if (random_below(seed, 2)) {
		got = shelf_take_at(shard, kspan_run_first(run) + miss, least,
				    wanted);
		check_choice(got, &run, !miss, least, wanted);
		CHECK(!got || kspan_run_first(got) == kspan_run_first(run) + miss);
		return got;
	}
	got = shelf_take_zeros_before(shard, kspan_run_end(run) - miss);
	check_choice(got, &run, !miss && kspan_run_state(run) != KSPAN_DIRTY, 1,
		     NR_PAGES);
	CHECK(!got || kspan_run_end(got) == kspan_run_end(run) - miss);
	CHECK(kspan_run_state(got) != KSPAN_DIRTY);
	return got;
}

static void take(unsigned int shard, uint64_t *seed)
{
	u64 before[SHELF_RUNS], run;

	for (unsigned int i = 0; i < SHELF_RUNS; i++)
		before[i] = READ_ONCE(slots_of(shard)[i]);
	run = before[1 + random_below(seed, SHELF_RUNS - 1)];
	receive(shard, run && random_below(seed, 2) ?
		take_beside(shard, run, seed) : take_any(shard, before, seed));
}

static void deliver(unsigned int shard, bool tiny_too)
{
	u64 tiny = READ_ONCE(slots_of(shard)[TINY_SLOT]);

	if (tiny_too)
		shelf_empty(shard);
	else
		shelf_deliver(shard);
	if (!alone)
		return;
	CHECK_OP(slots_of(shard)[TINY_SLOT], ==, tiny_too ? 0 : tiny);
	CHECK(all_bytes_are(slots_of(shard) + 1, (SHELF_RUNS - 1) * 8, 0));
	CHECK_OP(shelf_pages(shard), ==, 0);
}

static void put(unsigned int shard, uint64_t *seed)
{
	unsigned int slot = random_below(seed, NR_SLOTS);
	u64 run = claim(shard, seed);

	if (slot >= SHELF_RUNS) {
		receive(shard, shelf_exchange(shard, slot, run));
		shelf_announce();
	} else if (run) {
		shelf_put(shard, run);
	}
}

/* Puts outnumber takes for a while, and then takes outnumber puts. */
static void step(unsigned int number, uint64_t *seed)
{
	current_shard = random_below(seed, SHARDS);
	if (!random_below(seed, 200))
		deliver(current_shard, random_below(seed, 2));
	else if (random_below(seed, 8) < (number / 500 % 2 ? 3 : 7))
		put(current_shard, seed);
	else
		take(current_shard, seed);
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
		if (i == TINY_SLOT || i >= SHELF_RUNS)
			continue;

		pages += kspan_run_pages(run);
		for (unsigned int j = TINY_SLOT + 1; j < SHELF_RUNS; j++)
			CHECK(kspan_run_end(run) != kspan_run_first(slots[j]) ||
			      kspan_run_state(run) != kspan_run_state(slots[j]));
	}
	CHECK_OP(shelf_pages(shard), >=, pages);
	CHECK(runs_reclaimed || shelf_pages(shard) == pages);
}

/* The slots have just the marked pages, merged, and known to the module. */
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

	alone = true;
	for (unsigned int i = 0; i < 20000; i++) {
		step(i, &seed);
		validate();
	}
	EXPECT_GT(overflows, 0);
}

TEST(the_module_empties_slots_between_steps)
{
	uint64_t seed = test_seed();

	alone = true;
	for (unsigned int i = 0; i < 20000; i++) {
		if (!random_below(&seed, 300))
			module_empty_all();
		else if (!random_below(&seed, 8))
			module_empty_slot(random_below(&seed, SHARDS),
					  random_below(&seed, NR_SLOTS));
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
	for (unsigned int i = 0; i < 400000; i++) {
		/* A periodic timer could starve the steps on a slow machine. */
		if (i % 1000 == 0)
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
	for (unsigned int i = 0; i < 100000; i++)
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

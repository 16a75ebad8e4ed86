// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/backend/mailbox.h"
#include "libshim/base/meta.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"

/* The first slot holds the run for tiny blocks, and no other. */
#define NURSERY		0
#define NURSERY_PAGES	(HUGE_PAGES / 2)

/*
 * @lock keeps other threads out. The module only ever empties a slot, so an
 * empty one stays so, and a full one changes by compare-and-exchange.
 */
struct shelf {
	struct lock lock;
	unsigned int reach;	/* slots from here on are empty */
	bool freeing;		/* pages were freed since any were asked for */
	unsigned long pages;	/* apart from the nursery */
} __aligned(CACHE_LINE);

static struct shelf shelves[NR_SHARDS];

static u64 *slots_of(unsigned int shard)
{
	return mailbox->shelves[shard].slots;
}

/* Sequentially consistent, to be ordered before a look at "watched". */
static bool replace(u64 *slot, u64 old, u64 new)
{
	return __atomic_compare_exchange_n(slot, &old, new, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

/* Up to @most pages of the run in @slot; zero if the module was quicker. */
static u64 cut_slot(u64 *slot, unsigned long most)
{
	u64 run = READ_ONCE(*slot);
	unsigned long first = kspan_run_first(run);
	unsigned long pages = min(kspan_run_pages(run), most);
	unsigned long left = kspan_run_pages(run) - pages;
	enum kspan_state state = kspan_run_state(run);
	u64 rest = left ? kspan_run(first + pages, left, state) : 0;

	if (!run || !replace(slot, run, rest))
		return 0;
	return kspan_run(first, pages, state);
}

static u64 cut_front(struct shelf *shelf, u64 *slot, unsigned long most)
{
	u64 run = cut_slot(slot, most);

	WRITE_ONCE(shelf->pages, shelf->pages - kspan_run_pages(run));
	return run;
}

/* Lower is better: used pages before fresh ones, then the tightest fit. */
static u64 rank(u64 run)
{
	return (u64)(kspan_run_state(run) != KSPAN_DIRTY) << 32 |
	       kspan_run_pages(run);
}

/* Also recounts the shelf's pages. Returns NULL if no run has @least. */
static u64 *best_slot(struct shelf *shelf, u64 *slots, unsigned long least)
{
	unsigned long total = 0;
	u64 *best = NULL, best_rank = ~0ULL;

	for (unsigned int i = NURSERY + 1; i < shelf->reach; i++) {
		u64 run = READ_ONCE(slots[i]);

		total += kspan_run_pages(run);
		if (kspan_run_pages(run) >= least && rank(run) < best_rank) {
			best = &slots[i];
			best_rank = rank(run);
		}
	}
	WRITE_ONCE(shelf->pages, total);
	WRITE_ONCE(shelf->freeing, false);
	return best;
}

u64 shelf_take(unsigned int shard, unsigned long least, unsigned long wanted)
{
	struct shelf *shelf = &shelves[shard];
	u64 *slot, taken;

	lock_acquire(&shelf->lock);
	slot = best_slot(shelf, slots_of(shard), least);
	taken = slot ? cut_front(shelf, slot, wanted) : 0;
	lock_release(&shelf->lock);
	return taken;
}

/* Returns whether the nursery has a run. */
static bool fill_nursery(struct shelf *shelf, u64 *slots)
{
	u64 *slot, run;

	if (READ_ONCE(slots[NURSERY]))
		return true;

	slot = best_slot(shelf, slots, NURSERY_PAGES);
	run = slot ? cut_front(shelf, slot, NURSERY_PAGES) : 0;
	return run && replace(&slots[NURSERY], 0, run);
}

u64 shelf_take_for_tiny(unsigned int shard, unsigned long wanted)
{
	struct shelf *shelf = &shelves[shard];
	u64 *slots = slots_of(shard), *slot, taken;

	lock_acquire(&shelf->lock);
	slot = best_slot(shelf, slots, 1);
	if ((!slot || kspan_run_state(READ_ONCE(*slot)) != KSPAN_DIRTY) &&
	    fill_nursery(shelf, slots))
		taken = cut_slot(&slots[NURSERY], wanted);
	else
		taken = slot ? cut_front(shelf, slot, wanted) : 0;
	lock_release(&shelf->lock);

	shelf_announce();
	return taken;
}

/* Up to @most pages of the first run that @suits @wish. */
static u64 take_first(unsigned int shard, bool (*suits)(u64 run, u64 wish),
		      u64 wish, unsigned long most)
{
	struct shelf *shelf = &shelves[shard];
	u64 *slots = slots_of(shard), taken = 0;

	lock_acquire(&shelf->lock);
	for (unsigned int i = NURSERY + 1; i < shelf->reach && !taken; i++)
		if (suits(READ_ONCE(slots[i]), wish))
			taken = cut_front(shelf, &slots[i], most);
	lock_release(&shelf->lock);
	return taken;
}

static bool starts_with(u64 run, u64 front)
{
	return kspan_run_first(run) == kspan_run_first(front) &&
	       kspan_run_pages(run) >= kspan_run_pages(front);
}

u64 shelf_take_at(unsigned int shard, unsigned long first, unsigned long least,
		  unsigned long wanted)
{
	return take_first(shard, starts_with,
			  kspan_run(first, least, KSPAN_DIRTY), wanted);
}

static bool is_zeros_before(u64 run, u64 end)
{
	return kspan_run_end(run) == end && kspan_run_state(run) != KSPAN_DIRTY;
}

u64 shelf_take_zeros_before(unsigned int shard, unsigned long end)
{
	return take_first(shard, is_zeros_before, end, ~0UL);
}

static unsigned int clear(struct shelf *shelf, u64 *slots, u64 runs[SHELF_RUNS])
{
	unsigned int count = 0;

	for (unsigned int i = NURSERY + 1; i < shelf->reach; i++) {
		u64 run = READ_ONCE(slots[i]);

		if (run && replace(&slots[i], run, 0))
			runs[count++] = run;
	}
	shelf->reach = 0;
	WRITE_ONCE(shelf->pages, 0);
	return count;
}

static bool mergeable(u64 a, u64 b)
{
	return unlikely(kspan_run_end(a) == kspan_run_first(b) ||
			kspan_run_end(b) == kspan_run_first(a)) &&
	       kspan_run_state(a) == kspan_run_state(b) &&
	       kspan_run_pages(a) + kspan_run_pages(b) <= KSPAN_RUN_MAX_PAGES;
}

/* Returns false if there is no room for @run. */
static bool place(struct shelf *shelf, u64 *slots, u64 run)
{
	unsigned int vacant = SHELF_RUNS, reach = NURSERY + 1;
	unsigned long total = kspan_run_pages(run);

	for (unsigned int i = NURSERY + 1; i < shelf->reach; i++) {
		u64 other = READ_ONCE(slots[i]);

		total += kspan_run_pages(other);
		if (other && mergeable(run, other) &&
		    replace(&slots[i], other, 0)) {
			run = kspan_run(kspan_run_first(min(run, other)),
					kspan_run_pages(run) +
					kspan_run_pages(other),
					kspan_run_state(run));
			other = 0;
		}
		if (other)
			reach = i + 1;
		else
			vacant = min(vacant, i);
	}
	vacant = min(vacant, reach);
	if (vacant == SHELF_RUNS)
		return false;

	replace(&slots[vacant], 0, run);
	shelf->reach = max(reach, vacant + 1);
	WRITE_ONCE(shelf->pages, total);
	return true;
}

u64 shelf_exchange(unsigned int shard, unsigned int slot, u64 run)
{
	return __atomic_exchange_n(&slots_of(shard)[slot], run,
				   __ATOMIC_SEQ_CST);
}

void shelf_announce(void)
{
	if (READ_ONCE(backend.zaps) &&
	    !__atomic_load_n(&mailbox->watched, __ATOMIC_SEQ_CST))
		backend_query();
}

void shelf_put(unsigned int shard, u64 run)
{
	struct shelf *shelf = &shelves[shard];
	u64 *slots = slots_of(shard), spilled[SHELF_RUNS];
	unsigned int count = 0;

	lock_acquire(&shelf->lock);
	while (!place(shelf, slots, run))
		count = clear(shelf, slots, spilled);
	lock_release(&shelf->lock);

	if (count)
		backend_put(spilled, count);
	else
		shelf_announce();
}

void shelf_deliver(unsigned int shard)
{
	struct shelf *shelf = &shelves[shard];
	unsigned int count;
	u64 runs[SHELF_RUNS];

	if (!shelf_pages(shard))
		return;

	lock_acquire(&shelf->lock);
	count = clear(shelf, slots_of(shard), runs);
	lock_release(&shelf->lock);
	backend_put(runs, count);
}

void shelf_empty(unsigned int shard)
{
	u64 nursery = cut_slot(&slots_of(shard)[NURSERY], ~0UL);

	if (nursery)
		shelf_put(shard, nursery);
	shelf_deliver(shard);
}

void shelf_deliver_all(void)
{
	for_each_shard(shard)
		shelf_empty(shard);
}

unsigned long shelf_pages(unsigned int shard)
{
	return READ_ONCE(shelves[shard].pages);
}

void shelf_note_free(unsigned int shard)
{
	WRITE_ONCE(shelves[shard].freeing, true);
}

bool shelf_is_freeing(unsigned int shard)
{
	return READ_ONCE(shelves[shard].freeing);
}

void shelf_each_lock(lock_visitor *visit)
{
	for (unsigned int shard = 0; shard < NR_SHARDS; shard++)
		visit(&shelves[shard].lock);
}

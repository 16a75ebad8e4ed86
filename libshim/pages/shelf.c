// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/backend/mailbox.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/base/size_class.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"

/* Used runs have a bin for each length up to here, then four to a doubling. */
#define EXACT_BITS	5
#define STEP_BITS	2
#define NR_BINS		64

/* Runs that read as zero are few, and share the bin that no length has. */
#define ZEROS		0

#define NR_EDGES	1024

/* Our record of a slot. Slot 0 is never filled, and stands for none. */
struct entry {
	u64 run;
	u16 next, prev;
};

/**
 * struct shelf - an index of a shard's slots
 * @lock: Keeps other threads out. The module only ever empties a slot, so an
 *	empty one stays so, and a full one changes by compare-and-exchange.
 * @shard: Whose it is.
 * @freeing: The last call was a put.
 * @vacant: The first of a chain of slots that are empty again.
 * @reach: No higher slot has been used.
 * @pages: Of all entries.
 * @occupied: A bit for each bin that has any.
 * @bins: Lists of slots, latest first.
 * @edges: By a page's low bits, the runs that last started and ended there.
 *	These are only hints: a run that is missed merges in the page cache.
 * @entries: By slot.
 */
struct shelf {
	struct lock lock;
	u8 shard;
	bool freeing;
	u16 vacant;
	u16 reach;
	unsigned long pages;
	u64 occupied;
	u16 bins[NR_BINS];
	struct entry entries[KSPAN_SHELF_SLOTS];
	struct {
		u16 starting, ending;
	} edges[NR_EDGES];
} __aligned(CACHE_LINE);

static struct shelf first_shelf __sparse;
static struct shelf *shelves[NR_SHARDS] = { &first_shelf };

bool shelf_open(unsigned int shard)
{
	if (!shelves[shard]) {
		struct shelf *shelf = meta_alloc(sizeof(*shelf));

		if (!shelf)
			return false;
		shelf->shard = shard;
		shelves[shard] = shelf;
	}
	return true;
}

static u64 *slot_of(const struct shelf *shelf, unsigned int slot)
{
	return &mailbox->shelves[shelf->shard].slots[slot];
}

static unsigned int bin_for(unsigned long pages)
{
	unsigned long bits = __fls(pages);

	if (bits < EXACT_BITS)
		return pages;
	return min(BIT(EXACT_BITS) + ((bits - EXACT_BITS - 1) << STEP_BITS) +
		   (pages >> (bits - STEP_BITS)), NR_BINS - 1);
}

static unsigned int bin_of(u64 run)
{
	return kspan_run_state(run) == KSPAN_DIRTY ?
	       bin_for(kspan_run_pages(run)) : ZEROS;
}

static inline void file(struct shelf *shelf, unsigned int slot, u64 run)
{
	unsigned int bin = bin_of(run), next = shelf->bins[bin];

	shelf->entries[slot] = (struct entry){ .run = run, .next = next };
	shelf->entries[next].prev = slot;
	shelf->bins[bin] = slot;
	shelf->occupied |= BIT(bin);
	shelf->edges[kspan_run_first(run) % NR_EDGES].starting = slot;
	shelf->edges[kspan_run_end(run) % NR_EDGES].ending = slot;
	WRITE_ONCE(shelf->pages, shelf->pages + kspan_run_pages(run));
}

static inline void unfile(struct shelf *shelf, unsigned int slot)
{
	struct entry entry = shelf->entries[slot];
	unsigned int bin = bin_of(entry.run);

	*(entry.prev ? &shelf->entries[entry.prev].next : &shelf->bins[bin]) =
		entry.next;
	shelf->entries[entry.next].prev = entry.prev;
	shelf->occupied ^= (u64)!shelf->bins[bin] << bin;
	WRITE_ONCE(shelf->pages, shelf->pages - kspan_run_pages(entry.run));
}

/* Up to @most pages of the run in @slot; zero if the module was quicker. */
static u64 cut_front(struct shelf *shelf, unsigned int slot, unsigned long most)
{
	u64 run = shelf->entries[slot].run;
	unsigned long first = kspan_run_first(run);
	unsigned long pages = min(kspan_run_pages(run), most);
	unsigned long left = kspan_run_pages(run) - pages;
	enum kspan_state state = kspan_run_state(run);
	u64 rest = left ? kspan_run(first + pages, left, state) : 0;
	bool ours = __atomic_compare_exchange_n(slot_of(shelf, slot), &run, rest,
						false, __ATOMIC_ACQUIRE,
						__ATOMIC_RELAXED);

	unfile(shelf, slot);
	if (ours && rest) {
		file(shelf, slot, rest);
	} else {
		shelf->entries[slot] = (struct entry){ .next = shelf->vacant };
		shelf->vacant = slot;
	}
	return ours ? kspan_run(first, pages, state) : 0;
}

#define for_each_slot(slot, shelf, bin) \
	for (unsigned int (slot) = (shelf)->bins[bin]; (slot); \
	     (slot) = (shelf)->entries[slot].next)

static unsigned int tightest_in(const struct shelf *shelf, unsigned int bin,
				unsigned long least)
{
	unsigned long shortest = ~0UL;
	unsigned int best = 0;

	for_each_slot(slot, shelf, bin) {
		unsigned long pages = kspan_run_pages(shelf->entries[slot].run);

		if (pages < least || pages >= shortest)
			continue;
		best = slot;
		shortest = pages;
		if (shortest == least)
			break;
	}
	return best;
}

static unsigned int best_slot(const struct shelf *shelf, unsigned long least)
{
	unsigned int bin = bin_for(least);
	unsigned int slot = tightest_in(shelf, bin, least);
	u64 longer = shelf->occupied & ~1ULL << bin;

	if (slot)
		return slot;
	return longer ? shelf->bins[__ffs(longer)] :
			tightest_in(shelf, ZEROS, least);
}

u64 shelf_take(unsigned int shard, unsigned long least, unsigned long wanted)
{
	struct shelf *shelf = shelves[shard];
	unsigned int slot;
	u64 taken = 0;

	lock_acquire(&shelf->lock);
	WRITE_ONCE(shelf->freeing, false);
	while (!taken && (slot = best_slot(shelf, least)))
		taken = cut_front(shelf, slot, wanted);
	lock_release(&shelf->lock);
	return taken;
}

static unsigned int slot_starting(const struct shelf *shelf, unsigned long page)
{
	unsigned int slot = shelf->edges[page % NR_EDGES].starting;

	return kspan_run_first(shelf->entries[slot].run) == page ? slot : 0;
}

static unsigned int slot_ending(const struct shelf *shelf, unsigned long page)
{
	unsigned int slot = shelf->edges[page % NR_EDGES].ending;

	return kspan_run_end(shelf->entries[slot].run) == page ? slot : 0;
}

u64 shelf_take_at(unsigned int shard, unsigned long first, unsigned long least,
		  unsigned long wanted)
{
	struct shelf *shelf = shelves[shard];
	unsigned int slot;
	u64 taken = 0;

	lock_acquire(&shelf->lock);
	slot = slot_starting(shelf, first);
	if (kspan_run_pages(shelf->entries[slot].run) >= least)
		taken = cut_front(shelf, slot, wanted);
	lock_release(&shelf->lock);
	return taken;
}

u64 shelf_take_zeros_before(unsigned int shard, unsigned long end)
{
	struct shelf *shelf = shelves[shard];
	u64 taken = 0;

	lock_acquire(&shelf->lock);
	for_each_slot(slot, shelf, ZEROS) {
		if (kspan_run_end(shelf->entries[slot].run) == end) {
			taken = cut_front(shelf, slot, ~0UL);
			break;
		}
	}
	lock_release(&shelf->lock);
	return taken;
}

/* Returns @run, joined to its neighbour in @slot if that can be. */
static inline u64 absorb(struct shelf *shelf, unsigned int slot, u64 run)
{
	u64 other = shelf->entries[slot].run;
	unsigned long pages = kspan_run_pages(run) + kspan_run_pages(other);

	if (!slot || kspan_run_state(other) != kspan_run_state(run) ||
	    pages > KSPAN_RUN_MAX_PAGES || !cut_front(shelf, slot, ~0UL))
		return run;
	return kspan_run(kspan_run_first(min(run, other)), pages,
			 kspan_run_state(run));
}

/* Returns false if there is no room for @run. */
static bool place(struct shelf *shelf, u64 run)
{
	unsigned int slot;

	run = absorb(shelf, slot_ending(shelf, kspan_run_first(run)), run);
	run = absorb(shelf, slot_starting(shelf, kspan_run_end(run)), run);
	slot = shelf->vacant;
	if (slot)
		shelf->vacant = shelf->entries[slot].next;
	else if (shelf->reach < KSPAN_SHELF_SLOTS - 1)
		slot = ++shelf->reach;
	else
		return false;

	file(shelf, slot, run);
	/* Sequentially consistent, to come before the look at "watched". */
	__atomic_store_n(slot_of(shelf, slot), run, __ATOMIC_SEQ_CST);
	WRITE_ONCE(shelf->freeing, true);
	return true;
}

void shelf_put(unsigned int shard, u64 run)
{
	struct shelf *shelf = shelves[shard];
	bool placed;

	lock_acquire(&shelf->lock);
	placed = place(shelf, run);
	lock_release(&shelf->lock);

	if (unlikely(!placed)) {
		backend_put(&run, 1);
		shelf_deliver(shard);
	} else if (READ_ONCE(backend.zaps) &&
		   !__atomic_load_n(&mailbox->watched, __ATOMIC_SEQ_CST)) {
		backend_query();
	}
}

/* Returns whether runs are left. */
static bool deliver_batch(struct shelf *shelf)
{
	u64 runs[KSPAN_BATCH_MAX / 2];
	unsigned int count = 0;

	lock_acquire(&shelf->lock);
	while (shelf->occupied && count < sizeof(runs) / sizeof(*runs)) {
		runs[count] = cut_front(shelf,
					shelf->bins[__ffs(shelf->occupied)],
					~0UL);
		count += !!runs[count];
	}
	lock_release(&shelf->lock);
	backend_put(runs, count);
	return count == sizeof(runs) / sizeof(*runs);
}

void shelf_deliver(unsigned int shard)
{
	while (shelf_pages(shard) && deliver_batch(shelves[shard]))
		;
}

void shelf_deliver_all(void)
{
	for_each_shard(shard)
		shelf_deliver(shard);
}

unsigned long shelf_pages(unsigned int shard)
{
	return READ_ONCE(shelves[shard]->pages);
}

bool shelf_is_freeing(unsigned int shard)
{
	return READ_ONCE(shelves[shard]->freeing);
}

void shelf_each_lock(unsigned int shard, lock_visitor *visit)
{
	visit(&shelves[shard]->lock);
}

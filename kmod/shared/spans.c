// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>

#include "kmod/heap/spares.h"
#include "kmod/shared/spans.h"

/* A leaf of the array of holders, and the parent that it may have to itself. */
#define LEAF_KMEM	(2 * sizeof(struct xa_node))

/* Loaded spans have this holder, which is no member's number. */
#define NO_HOLDER	0

static void *record_of(unsigned long chunks, u32 holder)
{
	return xa_mk_value(chunks << 32 | holder);
}

static unsigned long record_chunks(void *record)
{
	return xa_to_value(record) >> 32;
}

static u32 record_holder(void *record)
{
	return lower_32_bits(xa_to_value(record));
}

static void drain_spares(struct shared_spans *spans, bool all)
{
	charge_add_kmem(&spans->charge, -spares_drain(&spans->cache, all));
}

/* Prepares for one change, unless kernel memory is past @times its limits. */
static int preallocate(struct shared_spans *spans, unsigned int times)
{
	struct spares spares;

	drain_spares(spans, false);
	if (!charge_kmem_fits(&spans->charge, times))
		return -E2BIG;
	if (page_cache_is_ready(&spans->cache))
		return 0;
	if (spares_alloc(&spares, &spans->cache, shared_spans_gfp(spans)))
		return -ENOMEM;
	charge_add_kmem(&spans->charge, spares.bytes);
	spares_give(&spares, &spans->cache);
	return 0;
}

static bool leaf_is_empty(struct shared_spans *spans, unsigned long chunk)
{
	unsigned long from = round_down(chunk, XA_CHUNK_SIZE);

	return !xa_find(&spans->holders, &from, from + XA_CHUNK_MASK,
			XA_PRESENT);
}

static int hold(struct shared_spans *spans, unsigned long first,
		unsigned long chunks, u32 holder)
{
	bool new_leaf = leaf_is_empty(spans, first);
	int err = xa_insert(&spans->holders, first, record_of(chunks, holder),
			    shared_spans_gfp(spans));

	if (err)
		return err;
	if (new_leaf)
		charge_add_kmem(&spans->charge, LEAF_KMEM);
	spans->held += chunks;
	shared_member_add_held(&spans->members, holder, chunks);
	return 0;
}

static void unhold(struct shared_spans *spans, unsigned long first)
{
	void *record = xa_erase(&spans->holders, first);

	if (leaf_is_empty(spans, first))
		charge_add_kmem(&spans->charge, -LEAF_KMEM);
	spans->held -= record_chunks(record);
	shared_member_add_held(&spans->members, record_holder(record),
			       -record_chunks(record));
}

/*
 * fallocate() would need the inode's lock, which a member that grows the heap
 * holds while it reclaims. This acts as a writable mapping instead, which keeps
 * F_SEAL_WRITE off meanwhile. Clean promises nothing, so a file may refuse.
 */
static void punch(struct shared_spans *spans, unsigned long first,
		  unsigned long end)
{
	struct inode *inode = file_inode(spans->file);
	loff_t start = spans->offset + (first << KSPAN_CHUNK_SHIFT);
	loff_t bytes = (end - first) << KSPAN_CHUNK_SHIFT;

	if (IS_IMMUTABLE(inode) || IS_APPEND(inode) ||
	    READ_ONCE(SHMEM_I(inode)->seals) & F_SEAL_FUTURE_WRITE ||
	    mapping_map_writable(inode->i_mapping))
		return;
	unmap_mapping_range(inode->i_mapping, start, bytes, 0);
	shmem_truncate_range(inode, start, start + bytes - 1);
	mapping_unmap_writable(inode->i_mapping);
}

/* Needs no spares: a whole span goes back on the metadata that it gave up. */
static unsigned long punch_oldest(struct shared_spans *spans)
{
	struct page_cache *cache = &spans->cache;
	struct free_span *span = list_last_entry(&cache->recency[KSPAN_DIRTY],
						 struct free_span, recency);
	unsigned long first = span->first, end = span->end;

	punch(spans, first, end);
	page_cache_carve(cache, span, first, end);
	page_cache_put(cache, first, end, KSPAN_CLEAN);
	drain_spares(spans, false);
	cond_resched();
	return end - first;
}

void shared_spans_tick(struct shared_spans *spans)
{
	struct page_age *age = &spans->age;

	page_age_tick(age, &spans->cache);
	while (age->due)
		age->due -= min(age->due, punch_oldest(spans));
	page_age_handed_out(age, &spans->cache, 0);
}

unsigned long shared_spans_shrink(struct shared_spans *spans,
				  unsigned long pages)
{
	unsigned long freed = 0;

	while (freed < pages && page_cache_dirty(&spans->cache)) {
		unsigned long resident = shared_spans_resident(spans);

		punch_oldest(spans);
		freed += resident - min(resident, shared_spans_resident(spans));
	}
	page_age_handed_out(&spans->age, &spans->cache, 0);
	return freed;
}

void shared_spans_trim(struct shared_spans *spans, bool killable)
{
	while (page_cache_dirty(&spans->cache) &&
	       !(killable && fatal_signal_pending(current)))
		punch_oldest(spans);
	page_age_handed_out(&spans->age, &spans->cache, 0);
}

static int load_gap(struct shared_spans *spans, unsigned long end)
{
	int err = preallocate(spans, 1);

	if (!err && end > spans->loaded) {
		/* In a copied file this has memory, which would never age. */
		punch(spans, spans->loaded, end);
		page_cache_put(&spans->cache, spans->loaded, end, KSPAN_CLEAN);
		spans->loaded = end;
	}
	return err;
}

int shared_spans_load(struct shared_spans *spans, u64 range, const u64 *runs,
		      unsigned int count)
{
	if (kspan_run_first(range) != spans->loaded)
		return -EALREADY;

	for (unsigned int i = 0; i < count; i++) {
		unsigned long first = kspan_run_first(runs[i]);
		int err = load_gap(spans, first) ?:
			  hold(spans, first, kspan_run_pages(runs[i]),
			       NO_HOLDER);

		if (err)
			return err;
		spans->loaded = kspan_run_end(runs[i]);
	}
	return load_gap(spans, kspan_run_end(range));
}

static struct free_span *find_fit(struct shared_spans *spans,
				  unsigned long chunks)
{
	struct page_cache *cache = &spans->cache;
	struct free_span *span = page_cache_fit(cache, chunks, true) ?:
				 page_cache_fit(cache, chunks, false);

	if (span || chunks > spans->chunks - spans->held)
		return span;

	/* Dirty spans do not merge with their clean neighbours. */
	shared_spans_trim(spans, true);
	span = page_cache_fit(cache, chunks, false);
	if (span || chunks <= BIT(EXACT_BUCKET_BITS))
		return span;

	/* The cache tries only a few long spans, and this heap cannot grow. */
	list_for_each_entry(span, &cache->recency[KSPAN_CLEAN], recency) {
		if (span_pages(span) >= chunks)
			return span;
		cond_resched();
	}
	return NULL;
}

int shared_spans_get(struct shared_spans *spans, u32 member, u64 *run)
{
	unsigned long chunks = kspan_run_pages(*run);
	struct free_span *span;
	int err;

	if (!charge_kmem_fits(&spans->charge, 1))
		return -E2BIG;
	span = find_fit(spans, chunks);
	if (!span)
		return -ENOSPC;
	err = hold(spans, span->first, chunks, member);
	if (err)
		return err;

	*run = kspan_run(span->first, chunks, span->state);
	page_cache_carve(&spans->cache, span, span->first,
			 span->first + chunks);
	page_age_handed_out(&spans->age, &spans->cache, 0);
	return 0;
}

static void *find_record(struct shared_spans *spans, u64 run)
{
	void *record = xa_load(&spans->holders, kspan_run_first(run));

	return record && record_chunks(record) == kspan_run_pages(run) ?
	       record : NULL;
}

int shared_spans_put(struct shared_spans *spans, u32 member, u64 run)
{
	void *record = find_record(spans, run);
	int err;

	if (!record)
		return -ENXIO;
	if (record_holder(record) != member)
		return -EPERM;

	/* Putting is how a heap at its limit gets back under it. */
	err = preallocate(spans, 2);
	if (err)
		return err;
	if (kspan_run_state(run) == KSPAN_CLEAN)
		punch(spans, kspan_run_first(run), kspan_run_end(run));
	unhold(spans, kspan_run_first(run));
	page_cache_put(&spans->cache, kspan_run_first(run), kspan_run_end(run),
		       kspan_run_state(run));
	return 0;
}

int shared_spans_seize(struct shared_spans *spans, u32 member, u64 run,
		       bool orphan_only)
{
	unsigned long chunks = kspan_run_pages(run);
	void *record = find_record(spans, run);

	if (!record)
		return -ENXIO;
	if (orphan_only &&
	    shared_member_present(&spans->members, record_holder(record)))
		return -EBUSY;

	/* Replacing an entry allocates nothing. */
	xa_store(&spans->holders, kspan_run_first(run),
		 record_of(chunks, member), GFP_NOWAIT);
	shared_member_add_held(&spans->members, record_holder(record), -chunks);
	shared_member_add_held(&spans->members, member, chunks);
	return 0;
}

static enum kspan_holder holder_kind(struct shared_spans *spans, u32 holder,
				     u32 caller)
{
	if (holder == caller)
		return KSPAN_HOLDER_CALLER;
	return shared_member_present(&spans->members, holder) ?
	       KSPAN_HOLDER_OTHER : KSPAN_HOLDER_GONE;
}

unsigned int shared_spans_list(struct shared_spans *spans, u32 member,
			       unsigned long from, u64 *runs,
			       unsigned int count)
{
	unsigned int done = 0;
	unsigned long first;
	void *record;

	xa_for_each_start(&spans->holders, first, record, from) {
		if (done == count)
			break;
		runs[done++] = kspan_run(first, record_chunks(record), 0) |
			holder_kind(spans, record_holder(record), member);
	}
	return done;
}

void shared_spans_destroy(struct shared_spans *spans)
{
	struct free_span *span;

	while ((span = page_cache_next(&spans->cache, 0))) {
		page_cache_carve(&spans->cache, span, span->first, span->end);
		drain_spares(spans, true);
		cond_resched();
	}
	drain_spares(spans, true);
	xa_destroy(&spans->holders);
	xa_destroy(&spans->members.by_number);
	account_put(charge_move(&spans->charge, NULL));
	fput(spans->file);
}

int shared_spans_init(struct shared_spans *spans, struct file *file,
		      const struct kspan_shared_attach *range, size_t kmem)
{
	spans->charge.account = account_get(current_uid());
	if (!spans->charge.account)
		return -ENOMEM;

	spans->file = get_file(file);
	spans->offset = range->offset;
	spans->chunks = range->chunks;
	xa_init_flags(&spans->holders, XA_FLAGS_ACCOUNT);
	shared_members_init(&spans->members);
	page_cache_init(&spans->cache);

	charge_add_kmem(&spans->charge, kmem);
	if (charge_kmem_fits(&spans->charge, 1))
		return 0;
	shared_spans_destroy(spans);
	return -E2BIG;
}

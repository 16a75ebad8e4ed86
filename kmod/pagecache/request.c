// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kmod/pagecache/request.h"

/* The longest run that one release hands out, in pages. */
#define RELEASE_PAGES	(64 * HUGE_PAGES)

/* A join starts from one of this many recent spans, or the longest. */
#define JOIN_TRIES	8
#define JOIN_SPANS	8

/* A run to be unmapped takes in at most this many spans on either side. */
#define UNMAP_SPANS	64

/* The fields that each command uses. */
static const struct {
	u8 flags;
	bool first, pages, wanted, runs;
} forms[] = {
	[KSPAN_QUERY]	= { KSPAN_F_KEEP },
	[KSPAN_ADD]	= { KSPAN_F_HELD, .first = true, .pages = true },
	[KSPAN_REMOVE]	= { .first = true, .pages = true },
	[KSPAN_GET]	= { KSPAN_F_DIRTY | KSPAN_F_JOIN | KSPAN_F_UNMAP,
			    .pages = true, .wanted = true, .runs = true },
	[KSPAN_TAKE]	= { .first = true, .pages = true, .runs = true },
	[KSPAN_PUT]	= { .runs = true },
	[KSPAN_RELEASE]	= { KSPAN_F_TRIM | KSPAN_F_EXCESS, .runs = true },
};

static bool within(u64 value, bool used, u64 least, u64 most)
{
	return used ? value >= least && value <= most : !value;
}

static bool ascending(const u64 *runs, unsigned int count)
{
	u64 end = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (kspan_run_first(runs[i]) < end || !kspan_run_pages(runs[i]))
			return false;
		end = kspan_run_end(runs[i]);
	}
	return end <= KSPAN_PAGE_LIMIT;
}

int page_heap_check(const struct kspan_request *request, const u64 *runs)
{
	bool keeps = request->flags & (KSPAN_F_KEEP | KSPAN_F_TRIM |
				       KSPAN_F_EXCESS);
	unsigned int command = request->command;

	if (command > KSPAN_RELEASE || request->flags & ~forms[command].flags ||
	    !within(request->pages, forms[command].pages || keeps, !keeps,
		    KSPAN_RUN_MAX_PAGES) ||
	    !within(request->first, forms[command].first, 0,
		    KSPAN_PAGE_LIMIT - request->pages) ||
	    !within(request->wanted, forms[command].wanted, request->pages,
		    KSPAN_RUN_MAX_PAGES) ||
	    !within(request->runs, forms[command].runs, 0, ~0ULL) ||
	    !within(request->count, forms[command].runs, 1, KSPAN_BATCH_MAX))
		return -EINVAL;

	if (command == KSPAN_PUT && !ascending(runs, request->count))
		return -EINVAL;
	return 0;
}

void page_heap_init(struct page_heap *heap, unsigned long page_size)
{
	page_cache_init(&heap->cache);
	heap->age.grain = DIV_ROUND_UP(page_size, KSPAN_PAGE_SIZE);
}

static u64 hand_out(struct page_heap *heap, struct free_span *span,
		    unsigned long first, unsigned long end)
{
	bool clean = span->state == KSPAN_CLEAN;

	page_cache_carve(&heap->cache, span, first, end);
	if (clean)
		heap->holes = heap->cache.pages[KSPAN_DIRTY];
	heap->demand += page_age_handed_out(&heap->age, &heap->cache,
					    clean ? end - first : 0);
	return kspan_run(first, end - first, clean ? KSPAN_CLEAN : KSPAN_DIRTY);
}

static void hand_out_range(struct page_heap *heap,
			   struct kspan_request *request, u64 *runs,
			   unsigned long first, unsigned long end)
{
	struct free_span *span;

	while (request->done < request->count &&
	       (span = page_cache_next(&heap->cache, first)) &&
	       span->first < end)
		runs[request->done++] = hand_out(heap, span,
						 max(span->first, first),
						 min(span->end, end));
}

/*
 * Where a get from @first stops, if it stops in @last. One touch can make the
 * rest of a huge page resident, and so not clean: hand that out too.
 */
static unsigned long get_end(const struct kspan_request *request,
			     unsigned long first, const struct free_span *last)
{
	unsigned long end = first + request->pages;

	if (last->state == KSPAN_CLEAN)
		end = round_up(end, HUGE_PAGES);
	return min(min(end, last->end), first + request->wanted);
}

/* Serves the get from @span and its neighbours, if they suffice. */
static bool join_around(struct page_heap *heap, struct kspan_request *request,
			u64 *runs, const struct free_span *span)
{
	const struct free_span *last = span, *next;
	unsigned long first = span->first;

	for (unsigned long n = 1; last->end - first < request->pages; n++) {
		if (n == JOIN_SPANS || n == request->count)
			return false;
		next = page_cache_next(&heap->cache, last->end);
		if (next && next->first == last->end) {
			last = next;
			continue;
		}
		next = page_map_lookup(&heap->cache.map, first - 1);
		if (!next)
			return false;
		first = next->first;
	}

	/* Having gone left, the stretch may reach further than it must. */
	last = page_cache_next(&heap->cache, first + request->pages - 1);
	hand_out_range(heap, request, runs, first,
		       get_end(request, first, last));
	return true;
}

static bool join(struct page_heap *heap, struct kspan_request *request,
		 u64 *runs)
{
	struct list_head *recent = &heap->cache.recency[KSPAN_DIRTY];
	struct free_span *longest = page_cache_longest_dirty(&heap->cache);
	struct list_head *at = recent->next;

	if (longest && join_around(heap, request, runs, longest))
		return true;
	for (int i = 0; i < JOIN_TRIES && at != recent; i++, at = at->next)
		if (join_around(heap, request, runs,
				container_of(at, struct free_span, recency)))
			return true;
	return false;
}

static int get(struct page_heap *heap, struct kspan_request *request, u64 *runs)
{
	unsigned long wanted = request->wanted;
	struct free_span *span;

	while (wanted >= request->pages && request->done < request->count &&
	       (span = page_cache_fit(&heap->cache, request->pages, true))) {
		unsigned long pages = min(span_pages(span), wanted);

		runs[request->done++] = hand_out(heap, span, span->first,
						 span->first + pages);
		wanted -= pages;
	}
	if (request->done)
		return 0;
	if (request->flags & KSPAN_F_DIRTY)
		return -ENOSPC;
	if (request->flags & KSPAN_F_JOIN && join(heap, request, runs))
		return 0;

	span = page_cache_fit(&heap->cache, request->pages, false);
	if (!span)
		return -ENOSPC;
	hand_out_range(heap, request, runs, span->first,
		       get_end(request, span->first, span));
	return 0;
}

/* Where the free pages start that lead up to @span. */
static unsigned long stretch_start(const struct page_cache *cache,
				   const struct free_span *span)
{
	unsigned long first = span->first;

	for (int i = 0; i < UNMAP_SPANS &&
	     (span = page_map_lookup(&cache->map, first - 1)); i++)
		first = span->first;
	return first;
}

static int get_to_unmap(struct page_heap *heap, struct kspan_request *request,
			u64 *runs)
{
	struct page_cache *cache = &heap->cache;
	struct free_span *span = page_cache_fit(cache, request->pages, false) ?:
				 page_cache_fit(cache, request->pages, true);
	enum kspan_state state = KSPAN_CLEAN;
	unsigned long first, end, limit;

	if (!span)
		return -ENOSPC;

	first = stretch_start(cache, span);
	end = first;
	limit = first + request->wanted;
	for (int i = 0; i <= 2 * UNMAP_SPANS && end < limit; i++) {
		span = page_cache_next(cache, end);
		if (!span || span->first != end)
			break;
		if (span->state != KSPAN_CLEAN)
			state = KSPAN_DIRTY;
		end = min(span->end, limit);
		page_cache_carve(cache, span, span->first, end);
	}
	page_age_handed_out(&heap->age, cache, 0);
	runs[request->done++] = kspan_run(first, end - first, state);
	return 0;
}

static int take(struct page_heap *heap, struct kspan_request *request,
		u64 *runs)
{
	/* Only the first span can start before the range and need spares. */
	if (!page_cache_is_ready(&heap->cache))
		return -EAGAIN;

	hand_out_range(heap, request, runs, request->first,
		       request->first + request->pages);
	return 0;
}

static int put(struct page_cache *cache, struct kspan_request *request,
	       const u64 *runs)
{
	for (unsigned int i = request->done; i < request->count; i++)
		if (page_cache_any_free(cache, kspan_run_first(runs[i]),
					kspan_run_end(runs[i])))
			return -EEXIST;

	for (; request->done < request->count; request->done++) {
		u64 run = runs[request->done];

		if (!page_cache_is_ready(cache))
			return -EAGAIN;
		page_cache_put(cache, kspan_run_first(run), kspan_run_end(run),
			       kspan_run_state(run));
	}
	return 0;
}

static int release(struct page_heap *heap, struct kspan_request *request,
		   u64 *runs)
{
	unsigned long dirty = page_cache_dirty(&heap->cache);

	if (!page_cache_is_ready(&heap->cache))
		return -EAGAIN;
	if (request->flags && dirty > request->pages)
		page_age_condemn(&heap->age, &heap->cache,
				 dirty - request->pages,
				 request->flags & KSPAN_F_TRIM ? DROP_TRIM :
								 DROP_BUDGET);

	for (unsigned int step = 0; step < request->count && heap->age.due &&
	     page_cache_is_ready(&heap->cache); step++) {
		u64 run = page_age_evict(&heap->age, &heap->cache,
					 RELEASE_PAGES);

		if (run)
			runs[request->done++] = run;
	}
	return 0;
}

static int add_or_remove(struct page_cache *cache,
			 const struct kspan_request *request)
{
	unsigned long first = request->first, end = first + request->pages;

	if (page_cache_any_free(cache, first, end))
		return -EEXIST;
	if (request->command == KSPAN_REMOVE || request->flags & KSPAN_F_HELD)
		return 0;
	if (!page_cache_is_ready(cache))
		return -EAGAIN;

	page_cache_put(cache, first, end, KSPAN_CLEAN);
	return 0;
}

static int dispatch(struct page_heap *heap, struct kspan_request *request,
		    u64 *runs)
{
	switch (request->command) {
	case KSPAN_ADD:
	case KSPAN_REMOVE:
		return add_or_remove(&heap->cache, request);
	case KSPAN_GET:
		if (request->flags & KSPAN_F_UNMAP)
			return get_to_unmap(heap, request, runs);
		return get(heap, request, runs);
	case KSPAN_TAKE:
		return take(heap, request, runs);
	case KSPAN_PUT:
		return put(&heap->cache, request, runs);
	case KSPAN_RELEASE:
		return release(heap, request, runs);
	default:
		if (request->flags & KSPAN_F_KEEP)
			page_age_keep(&heap->age, &heap->cache, request->pages);
		return 0;
	}
}

void page_heap_report(const struct page_heap *heap,
		      struct kspan_request *request)
{
	request->due = heap->age.due;
	request->dirty = page_cache_dirty(&heap->cache);
	request->clean = heap->cache.pages[KSPAN_CLEAN];
	request->earned = heap->age.working_set;
}

int page_heap_serve(struct page_heap *heap, struct kspan_request *request,
		    u64 *runs)
{
	int err = dispatch(heap, request, runs);

	page_heap_report(heap, request);
	return err;
}

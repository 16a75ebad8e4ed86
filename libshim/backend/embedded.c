// SPDX-License-Identifier: MIT
#include "kmod/pagecache/request.h"
#include "libshim/backend/embedded.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/base/settings.h"

#define PREALLOC_BYTES	(4 * KiB)

static struct page_heap heap;
static u64 ticked_at;
static unsigned long kept_pages;

unsigned long embedded_kept_pages(void)
{
	return READ_ONCE(kept_pages);
}

const struct page_cache *embedded_cache(void)
{
	return &heap.cache;
}

/* What the cache frees stays among its spares, and is never unmapped. */
static void cut_up(struct prealloc *spares, size_t size, char *memory)
{
	for (size_t at = 0; at + size <= PREALLOC_BYTES; at += size)
		prealloc_push(spares, memory + at);
}

/* With no address space left, a put must still work: it pays with a page. */
static char *page_from_put(struct kspan_request *request, u64 *runs)
{
	u64 *run = &runs[request->done];
	unsigned long first, pages;

	if (request->command != KSPAN_PUT)
		return NULL;

	first = kspan_run_first(*run);
	pages = kspan_run_pages(*run);
	*run = kspan_run(first + 1, pages - 1, kspan_run_state(*run));
	request->done += pages == 1;
	WRITE_ONCE(kept_pages, kept_pages + 1);
	return page_address(first);
}

static bool preallocate(struct kspan_request *request, u64 *runs)
{
	char *memory = meta_alloc(PREALLOC_BYTES) ?: page_from_put(request, runs);
	struct page_cache *cache = &heap.cache;

	if (!memory)
		return false;
	if (cache->spans.count < PREALLOC_SPANS)
		cut_up(&cache->spans, sizeof(struct free_span), memory);
	else
		cut_up(&cache->map.nodes, sizeof(struct page_map_node), memory);
	return true;
}

/* No timer runs here, so make up for the ticks since the last look. */
static void catch_up(void)
{
	u64 tick_ms = max(settings()->age_ms / TICKS_PER_AGE, 1);
	u64 ticks = (coarse_clock_ms() - ticked_at) / tick_ms;

	ticked_at += ticks * tick_ms;
	for (ticks = min(ticks, TICKS_PER_AGE + 1); ticks; ticks--)
		page_age_tick(&heap.age, &heap.cache);
}

int embedded_request(struct kspan_request *request, u64 *runs)
{
	int err;

	if (!heap.age.grain) {
		page_heap_init(&heap, os_page_size());
		ticked_at = coarse_clock_ms();
	}
	if (request->command == KSPAN_QUERY)
		catch_up();

	while ((err = page_heap_serve(&heap, request, runs)) == -EAGAIN)
		if (!preallocate(request, runs))
			return -ENOMEM;

	request->traits = 0;
	return err;
}

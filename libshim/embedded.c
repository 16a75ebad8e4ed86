// SPDX-License-Identifier: MIT
#include "embedded.h"
#include "kmod/page_request.h"
#include "meta.h"
#include "os.h"

#define TICK_MS (DEFAULT_AGE_MS / TICKS_PER_AGE)

static struct page_heap heap;
static u64 ticked_at;

/* What the cache frees stays in its stock, which is thus the pool. */
static bool fill(struct page_stock *stock, unsigned long least, size_t size)
{
	unsigned long count = 4 * KiB / size;

	while (stock->count < least) {
		char *memory = meta_alloc(count * size);

		if (!memory)
			return false;
		for (unsigned long i = 0; i < count; i++)
			page_stock_push(stock, memory + i * size);
	}
	return true;
}

static bool restock(struct page_cache *cache)
{
	return fill(&cache->spans, STOCK_SPANS, sizeof(struct free_span)) &&
	       fill(&cache->map.nodes, STOCK_NODES,
		    sizeof(struct page_map_node));
}

/* No timer runs here, so make up for the ticks since the last look. */
static void catch_up(void)
{
	u64 ticks = (coarse_clock_ms() - ticked_at) / TICK_MS;

	ticked_at += ticks * TICK_MS;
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

	while ((err = page_request_serve(&heap, request, runs)) == -EAGAIN)
		if (!restock(&heap.cache))
			return -ENOMEM;

	if (request->command == KSPAN_PUT) {
		page_age_cap(&heap.age, &heap.cache);
		request->due = heap.age.due;
	}
	request->traits = 0;
	return err;
}

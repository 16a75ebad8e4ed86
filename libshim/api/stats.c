// SPDX-License-Identifier: MIT
#include <kspan.h>

#include "libshim/backend/backend.h"
#include "libshim/backend/embedded.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/base/report.h"
#include "libshim/base/settings.h"
#include "libshim/heap/central.h"
#include "libshim/heap/heap.h"
#include "libshim/heap/steal.h"
#include "libshim/heap/tick.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/pages.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"

enum kspan_backend kspan_backend(void)
{
	heap_init();
	return READ_ONCE(backend.kind);
}

const char *kspan_backend_name(void)
{
	return backend_name(kspan_backend());
}

static struct kspan_class_stats class_stats(unsigned int class)
{
	size_t spans = 0, out = 0, in_threads = 0, live;

	for_each_cache(cache)
		in_threads += bin_bytes(cache, class);
	for_each_shard(shard) {
		spans += central_stats(shard, class).spans;
		out += central_stats(shard, class).out;
	}
	/* The three disagree while other threads are at work. */
	live = min(out - min(out, in_threads), spans);
	return (struct kspan_class_stats){
		.block_size = size_class_bytes(class),
		.live = live,
		.cached = spans - live,
	};
}

int kspan_get_class_stats(unsigned int index, struct kspan_class_stats *stats)
{
	if (index >= NR_CLASSES - FIRST_CLASS)
		return -1;

	heap_init();
	*stats = class_stats(FIRST_CLASS + index);
	return 0;
}

static void count_blocks(struct kspan_stats *stats)
{
	stats->live = heap_large_bytes();
	for_each_class(class) {
		struct kspan_class_stats small = class_stats(class);

		stats->live += small.live;
		stats->cached += small.cached;
	}
}

static void count_free_pages(struct kspan_stats *stats)
{
	lock_acquire(&arena_lock);
	backend_query();
	stats->mapped = pages_to_bytes(arena_mapped_pages() + pages_vast());
	stats->dirty = pages_to_bytes(READ_ONCE(backend.dirty) +
				      embedded_kept_pages());
	stats->released = pages_to_bytes(READ_ONCE(backend.clean) +
					 READ_ONCE(backend.lost_clean));
	lock_release(&arena_lock);
}

/* Lost pages are in no count. They may be resident: call them dirty. */
static void add_lost_pages(struct kspan_stats *stats)
{
	size_t known = stats->live + stats->cached + stats->dirty +
		       stats->released;

	stats->dirty += stats->mapped - min(known, stats->mapped);
}

/* Each figure comes from the tier that has it, so a leak shows in their sum. */
void kspan_get_stats(struct kspan_stats *stats)
{
	heap_init();
	/* The page cache then knows of all free pages. */
	tick();
	shelf_deliver_all();

	*stats = (struct kspan_stats){ 0 };
	count_free_pages(stats);
	count_blocks(stats);
	if (READ_ONCE(backend.lost_pages))
		add_lost_pages(stats);
	stats->metadata = meta_bytes();
	stats->requests = READ_ONCE(backend.requests);
	stats->limit = pages_limit();
}

#define print_field(fd, stats, name) print_line(fd, #name " %lu", (stats).name)

void kspan_print_stats(int fd)
{
	struct kspan_stats stats;

	kspan_get_stats(&stats);
	print_line(fd, "backend %s", kspan_backend_name());
	print_field(fd, stats, mapped);
	print_field(fd, stats, live);
	print_field(fd, stats, cached);
	print_field(fd, stats, dirty);
	print_field(fd, stats, released);
	print_field(fd, stats, metadata);
	print_field(fd, stats, requests);
	print_field(fd, stats, limit);
}

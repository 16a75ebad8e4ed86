// SPDX-License-Identifier: MIT
#include "libshim/base/meta.h"
#include "libshim/base/os.h"
#include "libshim/profile/table.h"

#define SAMPLE_SLOTS	65536
#define SITE_BITS	14

/* Beyond so many stacks, a new one is cut to its innermost frame. */
#define MAX_SITES	131072

struct slots {
	struct sample *samples[SAMPLE_SLOTS];
	struct site *sites[1 << SITE_BITS];
};

static struct {
	struct lock lock;
	struct slots *slots;
	struct site *newest;
	unsigned int nr_sites;
	struct meta_pool pool;
} table;

static struct site **link_to_site(void *const *frames, unsigned int depth)
{
	struct site **link;
	u64 hash = 0;

	for (unsigned int i = 0; i < depth; i++)
		hash = (hash ^ hash >> 32 ^ (uintptr_t)frames[i]) *
		       0x9e3779b97f4a7c15;

	link = &table.slots->sites[hash >> (64 - SITE_BITS)];
	while (*link &&
	       ((*link)->depth != depth ||
		memcmp((*link)->frames, frames, depth * sizeof(*frames))))
		link = &(*link)->chain;
	return link;
}

static struct site *site_of(const struct trace *trace)
{
	unsigned int depth = trace->depth;
	struct site **link = link_to_site(trace->frames, depth), *site;

	if (!*link && table.nr_sites >= MAX_SITES) {
		depth = 1;
		link = link_to_site(trace->frames, depth);
	}
	if (*link)
		return *link;

	site = meta_alloc(sizeof(*site) + depth * sizeof(*site->frames));
	if (!site)
		return NULL;
	site->older = table.newest;
	site->depth = depth;
	memcpy(site->frames, trace->frames, depth * sizeof(*site->frames));
	table.nr_sites++;
	__atomic_store_n(&table.newest, site, __ATOMIC_RELEASE);
	*link = site;
	return site;
}

/* Neighbours share a page of the table. The modulus spreads big strides. */
static struct sample **link_to_sample(const void *block)
{
	struct sample **link =
		&table.slots->samples[page_of(block) % (SAMPLE_SLOTS - 1)];

	while (*link && (*link)->block != block)
		link = &(*link)->chain;
	return link;
}

static void count(struct estimate *sum, const struct sample *sample, long sign)
{
	long blocks = (long)(sample->weight + 0.5);
	long bytes = (long)(sample->weight * (double)sample->size + 0.5);

	WRITE_ONCE(sum->blocks, sum->blocks + sign * blocks);
	WRITE_ONCE(sum->bytes, sum->bytes + sign * bytes);
}

static void insert(struct sample *sample)
{
	sample->chain = NULL;
	*link_to_sample(sample->block) = sample;
	count(&sample->site->live, sample, 1);
}

void samples_add(const struct sample *sample, const struct trace *trace)
{
	struct sample *copy = meta_take(&table.pool, sizeof(*copy));

	if (!copy)
		return;
	*copy = *sample;

	lock_acquire(&table.lock);
	if (!table.slots)
		table.slots = meta_alloc(sizeof(*table.slots));
	copy->site = table.slots ? site_of(trace) : NULL;
	if (copy->site) {
		count(&copy->site->ever, copy, 1);
		insert(copy);
		copy = NULL;
	}
	lock_release(&table.lock);
	samples_discard(copy);
}

struct sample *samples_take(const void *block)
{
	struct sample **link, *sample;

	lock_acquire(&table.lock);
	link = table.slots ? link_to_sample(block) : NULL;
	sample = link ? *link : NULL;
	if (sample) {
		*link = sample->chain;
		count(&sample->site->live, sample, -1);
	}
	lock_release(&table.lock);
	return sample;
}

void samples_put_back(struct sample *sample, size_t size)
{
	sample->size = size;
	lock_acquire(&table.lock);
	insert(sample);
	lock_release(&table.lock);
}

void samples_discard(struct sample *sample)
{
	if (sample)
		meta_give(&table.pool, sample);
}

const struct site *newest_site(void)
{
	return __atomic_load_n(&table.newest, __ATOMIC_ACQUIRE);
}

void samples_each_lock(lock_visitor *visit)
{
	visit(&table.lock);
	visit(&table.pool.lock);
}

// SPDX-License-Identifier: MIT
/*
 * The bytes that a thread allocates in one size class are cut into windows of
 * the rate's length, and one random byte of each is sampled. Every byte has the
 * same chance, yet a leak that has its class to itself is measured to within a
 * window, which independent chances would not do.
 */
#include <kspan.h>

#include "libshim/base/meta.h"
#include "libshim/base/pagemap.h"
#include "libshim/base/settings.h"
#include "libshim/heap/heap.h"
#include "libshim/profile/profile.h"
#include "libshim/profile/table.h"

#define SAMPLERS_CHAINS 256

bool profile_started;
__thread struct samplers *my_samplers;

static size_t sampling_rate = KSPAN_PROFILE_RATE_DEFAULT;
static unsigned long random_state;
static __thread bool tracing;		/* the unwinder may allocate */

/* SplitMix64 */
static u64 next_random(void)
{
	u64 bits = counter_add(&random_state, 0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

/* The countdown is then less than twice @rate. */
static void next_window(struct sampler *sampler, size_t rate)
{
	size_t offset = next_random() % rate + 1;

	sampler->countdown = sampler->rest + offset;
	sampler->rest = rate - offset;
}

static unsigned int samples_within(struct sampler *sampler, size_t size,
				   size_t rate)
{
	unsigned int samples = 0;

	if (!sampler->countdown)
		next_window(sampler, rate);
	for (; size >= sampler->countdown; samples++) {
		size -= sampler->countdown;
		next_window(sampler, rate);
	}
	sampler->countdown -= size;
	return samples;
}

/* Only the thread that has a number adds it, and nothing is ever removed. */
static struct samplers *samplers_of(unsigned int number)
{
	static struct samplers *chains[SAMPLERS_CHAINS] __sparse;
	struct samplers **head = &chains[number % SAMPLERS_CHAINS];
	struct samplers *first = __atomic_load_n(head, __ATOMIC_ACQUIRE), *new;

	for (struct samplers *at = first; at; at = at->chain)
		if (at->number == number)
			return at;

	new = meta_alloc(sizeof(*new));
	if (!new)
		return NULL;
	new->number = number;
	new->chain = first;
	while (!__atomic_compare_exchange_n(head, &new->chain, new, false,
					    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		;
	return new;
}

/* The caller's samplers, set to @rate; or NULL if it has no cache. */
static struct samplers *samplers_at(size_t rate)
{
	struct thread_cache *cache = my_cache();

	if (!cache)
		return NULL;
	if (!my_samplers)
		my_samplers = samplers_of(cache->number);
	if (my_samplers && my_samplers->rate != rate) {
		memset(my_samplers->by_class, 0, sizeof(my_samplers->by_class));
		my_samplers->rate = rate;
	}
	return my_samplers;
}

/* Counts a block. Returns how many blocks it stands for; mostly none. */
static double weigh(size_t size)
{
	size_t rate = READ_ONCE(sampling_rate), samples, class;
	struct sampler passing = { 0 }, *sampler = &passing;
	struct samplers *samplers;

	if (!threads_are_sampling() || tracing)
		return 0;
	/* No countdown is so long, so there is no need to estimate. */
	if (size >= 2 * rate)
		return 1;

	class = size > SIZE_CLASS_MAX ? CLASS_LARGE : size_class_of(size);
	samplers = samplers_at(rate);
	if (samplers)
		sampler = &samplers->by_class[class];
	samples = samples_within(sampler, size, rate);
	return samples ? (double)(samples * rate) / (double)size : 0;
}

/* Returns @block, or the pages to which it has moved its first @kept bytes. */
static noinline void *sample(struct sample *taken, size_t align, size_t kept,
			     void *caller)
{
	void *block = taken->block;
	struct trace trace;

	taken->usable = heap_usable_size(block);
	if (page_class(block) >= FIRST_CLASS) {
		taken->block = heap_try_alloc_large(taken->usable, align,
						    false);
		if (!taken->block)
			return block;
		memcpy(taken->block, block, kept);
		heap_free(block);
	}

	tracing = true;
	trace_take(&trace, caller);
	tracing = false;
	samples_add(taken, &trace);
	return taken->block;
}

static void *maybe_sample(void *block, size_t size, size_t align, size_t kept,
			  void *caller)
{
	double weight = block ? weigh(size) : 0;

	if (!block || !weight)
		return block;
	return sample(&(struct sample){
		.block = block, .size = size, .weight = weight
	}, align, kept, caller);
}

void *profile_alloc(size_t size, size_t align, bool zero, void *caller)
{
	void *block;

	/* A small calloc() is worth the short cut that malloc() has. */
	if (zero && align == MIN_ALIGN && size < KSPAN_PAGE_SIZE &&
	    profile_alloc_cached(size, size, &block))
		return memset(block, 0, size);
	return maybe_sample(heap_alloc(size, align, zero), size, align,
			    zero ? size : 0, caller);
}

static struct sample *sample_of(const void *block)
{
	return page_class(block) < FIRST_CLASS ? samples_take(block) : NULL;
}

void profile_free(void *block)
{
	samples_discard(sample_of(block));
	heap_free(block);
}

/*
 * A block counts anew only when its capacity changes, so that growth in small
 * steps stays linear. A sampled one goes by the capacity that it would have.
 */
void *profile_realloc(void *block, size_t size, void *caller)
{
	struct sample *old = sample_of(block);
	size_t usable = old ? old->usable : heap_usable_size(block);
	void *resized;

	if (heap_fits(usable, size)) {
		if (old)
			samples_put_back(old, size);
		return block;
	}

	if (!old && size > usable &&
	    profile_alloc_cached(size, heap_roomy(usable, size), &resized)) {
		memcpy(resized, block, usable);
		heap_free(block);
		return resized;
	}

	resized = heap_realloc(block, size);
	if (old && !resized)
		samples_put_back(old, old->size);
	else
		samples_discard(old);
	return maybe_sample(resized, size, MIN_ALIGN, size, caller);
}

int kspan_profile_start(size_t rate)
{
	rate = rate ?: KSPAN_PROFILE_RATE_DEFAULT;
	if (rate < KSPAN_PROFILE_RATE_MIN || rate > KSPAN_PROFILE_RATE_MAX) {
		errno = EINVAL;
		return -1;
	}
	if (settings()->check) {
		errno = ENOTSUP;
		return -1;
	}

	heap_init();
	trace_prepare();
	counter_add(&random_state, (long)coarse_clock_ms());
	WRITE_ONCE(profile_started, true);
	WRITE_ONCE(sampling_rate, rate);
	threads_set_sampling(true);
	/* The caller joins in at once. */
	samplers_at(rate);
	return 0;
}

void kspan_profile_stop(void)
{
	if (threads_are_sampling())
		threads_set_sampling(false);
}

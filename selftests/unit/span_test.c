// SPDX-License-Identifier: GPL-2.0-only
/*
 * A span and the pieces that it is split into, beside plain arrays that say
 * which blocks are used and which pages are held. The pages are not mapped, so
 * touching a block crashes.
 */
#include "fake_base.h"
#include "libshim/heap/span_split.h"
#include "libshim/pages/pages.h"
#include "selftests/harness.h"

/* Astride two leaves of the pagemap. */
#define NR_PAGES	(2 * SPAN_MAX_PAGES)
#define FIRST_PAGE	(3 * LEAF_PAGES - NR_PAGES / 2)

#define DOUBLE_FREE	"double free of %p"
#define INTERIOR_FREE	"invalid free of %p, which is inside a block"

enum sequence { ASCENDING, DESCENDING, ONE_SWAP, SHUFFLED, NR_SEQUENCES };

/* Blocks are numbered from @start, where the span began before any split. */
static struct {
	unsigned int shard, class;
	size_t size;
	char *start;
	bool used[SPAN_MAX_BLOCKS];
	bool held[NR_PAGES];
	enum kspan_state state_got;
	bool out_of_pages, never_short;
	unsigned int nr_spans;
	struct span *spans[SPAN_MAX_PAGES];
} model;

static uint64_t seed;

static unsigned long below(unsigned long bound)
{
	return random_below(&seed, bound);
}

static void set_held(unsigned int shard, u64 run, bool held)
{
	CHECK_OP(shard, ==, model.shard);
	CHECK(kspan_run_pages(run));
	for (u64 page = kspan_run_first(run); page < kspan_run_end(run); page++) {
		CHECK(model.held[page - FIRST_PAGE] != held);
		CHECK_OP(page_class_peek(page), ==, CLASS_NONE);
		model.held[page - FIRST_PAGE] = held;
	}
}

u64 pages_get(struct page_request *req)
{
	unsigned long pages = req->wanted;
	u64 run;

	CHECK(req->least && req->least <= pages && pages <= SPAN_MAX_PAGES);
	if (model.out_of_pages)
		return 0;
	if (!model.never_short && !below(4))
		pages -= below(pages - req->least + 1);
	model.state_got = below(KSPAN_ZEROED + 1);
	run = kspan_run(FIRST_PAGE + below(NR_PAGES - pages + 1), pages,
			model.state_got);
	set_held(req->shard, run, true);
	return run;
}

void pages_put(unsigned int shard, u64 run)
{
	CHECK_OP(kspan_run_state(run), ==, KSPAN_DIRTY);
	set_held(shard, run, false);
}

void pages_unget(unsigned int shard, u64 run)
{
	CHECK_OP(kspan_run_state(run), ==, model.state_got);
	set_held(shard, run, false);
}

static bool *used_flag(const void *block)
{
	size_t offset = (const char *)block - model.start;

	CHECK(offset % model.size == 0);
	return &model.used[offset / model.size];
}

/* Returns how many of its blocks are used. */
static unsigned int validate_blocks(const struct span *span)
{
	const bool *used = used_flag(span->start);
	unsigned int count = 0;
	u32 nonzero = 0;

	for (unsigned int first = 0; first < span->blocks; first += 64) {
		u64 word = 0;

		for (int i = 0; i < 64 && first + i < span->blocks; i++) {
			word |= (u64)!used[first + i] << i;
			count += used[first + i];
		}
		CHECK_OP(span->free[first / 64], ==, word);
		nonzero |= (u32)!!word << first / 64;
	}
	CHECK_OP(span->nonzero, ==, nonzero);
	CHECK_OP(span->used, ==, count);
	return count;
}

/* Bit i says that page i is touched by used blocks of @bytes or more in all. */
static u64 pages_with(const struct span *span, size_t bytes)
{
	const bool *used = used_flag(span->start);
	size_t sums[SPAN_MAX_PAGES] = {};
	u64 pages = 0;

	for (unsigned int i = 0; i < span->blocks; i++) {
		const char *block = span->start + i * model.size;

		for (u64 page = page_of(block);
		     used[i] && page <= page_of(block + model.size - 1); page++)
			sums[page - span_first(span)] += model.size;
	}
	for (unsigned int i = 0; i < SPAN_MAX_PAGES; i++)
		pages |= (u64)(sums[i] >= bytes) << i;
	return pages;
}

static void validate_masks(const struct span *span)
{
	u64 pinned = pages_with(span, 1);

	CHECK_OP(span->free_pages, ==, low_bits(span_pages_held(span)) & ~pinned);
	CHECK_OP(span->thin_pages, ==,
		 pinned & ~pages_with(span, KSPAN_PAGE_SIZE / THIN_SHARE));
}

static void validate_pages(struct span *span, bool *covered)
{
	CHECK_OP(span->length, ==, span->blocks * model.size);
	CHECK(span->class == model.class && span->shard == model.shard);
	for (u64 page = span_first(span); page < span_end(span); page++) {
		unsigned long entry = block_entry(page_address(page));

		CHECK(entry_span(entry) == span);
		CHECK_OP(entry_shard(entry), ==, model.shard);
		CHECK(!covered[page - FIRST_PAGE]);
		covered[page - FIRST_PAGE] = true;
	}
}

/* The spans cover the held pages exactly, and have every used block. */
static void validate(long used)
{
	bool covered[NR_PAGES] = {};

	for (unsigned int i = 0; i < model.nr_spans; i++) {
		used -= validate_blocks(model.spans[i]);
		validate_masks(model.spans[i]);
		validate_pages(model.spans[i], covered);
	}
	CHECK_OP(used, ==, 0);
	CHECK_OP(fake_meta.objects, ==, model.nr_spans);
	for (unsigned long i = 0; i < NR_PAGES; i++) {
		CHECK(covered[i] == model.held[i]);
		CHECK_OP(page_class(page_address(FIRST_PAGE + i)), ==,
			 covered[i] ? model.class : CLASS_NONE);
	}
}

static struct span *create(unsigned int class, size_t bytes)
{
	size_t size = size_class_bytes(class), align = size & -size;
	struct span *span;

	model.shard = below(KSPAN_SHARDS);
	model.class = class;
	model.size = size;
	span = span_create(model.shard, class, bytes);
	if (span) {
		CHECK(span->blocks && span->blocks <= SPAN_MAX_BLOCKS);
		if (!class_gives_alignment(size, align))
			align = CACHE_LINE;
		CHECK_OP((unsigned long)span->start % align, ==, 0);
		model.start = span->start;
		model.spans[model.nr_spans++] = span;
		memset(model.used, 0, sizeof(model.used));
	}
	validate(0);
	return span;
}

/* Lists the span's used or free blocks, lowest first. */
static unsigned int list_blocks(const struct span *span, bool used, void **list)
{
	const bool *flags = used_flag(span->start);
	unsigned int count = 0;

	for (unsigned int i = 0; i < span->blocks; i++)
		if (flags[i] == used)
			list[count++] = span->start + i * model.size;
	return count;
}

static unsigned int take(struct span *span, unsigned int most)
{
	static void *lowest[SPAN_MAX_BLOCKS];
	unsigned int count = min(most, list_blocks(span, false, lowest));
	void **got = calloc(count + 1, sizeof(*got)), **top = got + 1 + count;

	CHECK_OP(span_take(span, top, most), ==, count);
	for (unsigned int i = 0; i < count; i++) {
		CHECK(*--top == lowest[i]);
		*used_flag(lowest[i]) = true;
	}
	CHECK(!got[0]);
	free(got);
	return count;
}

static void exchange(void **blocks, unsigned int a, unsigned int b)
{
	void *block = blocks[a];

	blocks[a] = blocks[b];
	blocks[b] = block;
}

static void arrange(void **blocks, unsigned int count, enum sequence sequence)
{
	if (sequence == ONE_SWAP)
		exchange(blocks, below(count), below(count));
	for (unsigned int i = 0; sequence == DESCENDING && i < count / 2; i++)
		exchange(blocks, i, count - 1 - i);
	for (unsigned int i = 1; sequence == SHUFFLED && i < count; i++)
		exchange(blocks, i, below(i + 1));
}

/* What follows the span's own blocks carries on their stride, outside it. */
static void give_all(struct span *span, void **blocks, unsigned int count)
{
	unsigned int strangers = below(2) ? below(40) : 0;
	void **batch = calloc(count + strangers, sizeof(*batch));
	bool down = blocks[0] > blocks[count - 1];

	memcpy(batch, blocks, count * sizeof(*batch));
	for (unsigned int i = 0; i < strangers; i++)
		batch[count + i] = down ? span->start - (i + 1) * model.size :
			span->start + span->length + i * model.size;
	CHECK_OP(span_give(span, batch, count + strangers), ==, count);
	for (unsigned int i = 0; i < count; i++)
		*used_flag(blocks[i]) = false;
	free(batch);
}

/* A stretch of the used blocks, a sample of them, or all but a sample. */
static unsigned int give(struct span *span)
{
	static void *blocks[SPAN_MAX_BLOCKS];
	unsigned int used = list_blocks(span, true, blocks), count, first;

	if (!used)
		return 0;
	count = below(2) ? random_size(&seed, used) :
			   used + 1 - random_size(&seed, used);
	first = below(used - count + 1);
	if (!below(3))
		arrange(blocks, used, SHUFFLED);
	arrange(blocks + first, count, below(NR_SEQUENCES));
	give_all(span, blocks + first, count);
	return count;
}

static void split(unsigned int which)
{
	struct span *span = model.spans[which];
	unsigned long first = span_first(span), pages = span_end(span) - first;
	unsigned int failures = fake_meta.failures;
	u64 needed = pages_with(span, 1);
	struct span_split result;
	bool done;

	fake_meta.fail_in = below(3) ? 0 : 1 + below(4);
	done = span_split(span, &result);
	fake_meta.fail_in = 0;
	CHECK(done == (needed != low_bits(pages) &&
		       failures == fake_meta.failures));
	if (!done)
		return;

	model.spans[which] = model.spans[--model.nr_spans];
	for (unsigned int i = 0; i < result.nr_pieces; i++)
		model.spans[model.nr_spans++] = result.pieces[i];
	for (unsigned int i = 0; i < result.nr_holes; i++)
		pages_put(model.shard, result.holes[i]);
	for (unsigned long i = 0; i < pages; i++)
		CHECK_OP(model.held[first + i - FIRST_PAGE], ==, needed >> i & 1);
}

static void destroy_last(void)
{
	span_destroy(model.spans[--model.nr_spans]);
}

static void run_steps(long used)
{
	for (int step = 0; step < 24 && model.nr_spans; step++) {
		unsigned int which = below(model.nr_spans);
		struct span *span = model.spans[which];

		if (!below(5))
			split(which);
		else if (below(3))
			used -= give(span);
		else
			used += take(span, 1 + below(span->blocks + 1));
		validate(used);
	}
	while (model.nr_spans) {
		while (model.spans[model.nr_spans - 1]->used)
			used -= give(model.spans[model.nr_spans - 1]);
		destroy_last();
		validate(used);
	}
}

/* As long as can be, with every block used. */
static struct span *create_full(unsigned int class)
{
	struct span *span;

	model.never_short = true;
	span = create(class, MiB);
	model.never_short = false;
	take(span, span->blocks);
	return span;
}

FIXTURE(span) {};

FIXTURE_SETUP(span)
{
	seed = test_seed();
	ASSERT_TRUE(pagemap_cover(FIRST_PAGE, FIRST_PAGE + NR_PAGES));
}

FIXTURE_TEARDOWN(span) {}

TEST_F(span, agrees_with_the_model)
{
	for_each_class(class) {
		for (int round = 0; round < 20; round++) {
			run_steps(create_full(class)->blocks);
			ASSERT_NE(NULL, create(class, random_size(&seed, MiB)));
			run_steps(0);
		}
	}
}

TEST_F(span, neighbours_are_freed_at_every_place_in_the_bitmap)
{
	static const unsigned int counts[] = { 31, 32, 33, 64, 65, 130 };
	struct span *span = create_full(size_class_of(48));
	void *blocks[130];

	ASSERT_GE(span->blocks, 128 + LENGTH(blocks));
	for (unsigned int i = 0; i < 128 * LENGTH(counts); i++) {
		unsigned int count = counts[i / 128];

		for (int sequence = 0; sequence < NR_SEQUENCES; sequence++) {
			for (unsigned int j = 0; j < count; j++)
				blocks[j] = span->start + (i % 128 + j) * 48;
			arrange(blocks, count, sequence);
			give_all(span, blocks, count);
			validate(span->blocks - count);
			take(span, count);
		}
	}
}

/* Every page passes through each count of used blocks, in both directions. */
TEST_F(span, masks_follow_single_blocks)
{
	static const size_t sizes[] = { 112, 512, 1152, 1920, 2048, 2304, 9216 };
	static void *blocks[SPAN_MAX_BLOCKS];

	for (unsigned int i = 0; i < LENGTH(sizes); i++) {
		struct span *span = create(size_class_of(sizes[i]), 96 * KiB);
		unsigned int used = 0;

		while (take(span, 1))
			validate(++used);
		arrange(blocks, list_blocks(span, true, blocks), SHUFFLED);
		while (used--) {
			give_all(span, &blocks[used], 1);
			validate(used);
		}
		destroy_last();
	}
}

TEST_F(span, every_other_page_can_go)
{
	struct span *span = create_full(size_class_of(KSPAN_PAGE_SIZE));
	unsigned int blocks = span->blocks;

	for (unsigned int i = 1; i < blocks; i += 2)
		give_all(span, &(void *){ span->start + i * model.size }, 1);
	while (model.nr_spans == 1 && model.spans[0]->blocks > 1)
		split(0);
	EXPECT_EQ((blocks + 1) / 2, model.nr_spans);
	validate((blocks + 1) / 2);
}

TEST_F(span, a_failed_creation_keeps_nothing)
{
	for_each_class(class) {
		model.out_of_pages = true;
		ASSERT_EQ(NULL, create(class, random_size(&seed, MiB)));
		model.out_of_pages = false;
		fake_meta.fail_in = 1;
		ASSERT_EQ(NULL, create(class, random_size(&seed, MiB)));
	}
}

enum mistake { FREED, REPEATED, INTERIOR, ALL_INTERIOR, OUTSIDE, NR_MISTAKES };

/* Spoils a batch that has room for one more. Returns the pointer to blame. */
static void *spoil(struct span *span, void **batch, unsigned int *count,
		   enum mistake mistake)
{
	size_t inside = random_size(&seed, model.size - 1);
	unsigned int at = below(*count);

	switch (mistake) {
	case FREED:
		give_all(span, &batch[at], 1);
		return batch[at];
	case REPEATED:
		return batch[(*count)++] = batch[at];
	case INTERIOR:
		return batch[at] += inside;
	case ALL_INTERIOR:
		for (unsigned int i = 0; i < *count; i++)
			batch[i] += inside;
		return batch[0];
	default:
		return batch[0] = span->start + span->length;
	}
}

static void check_mistake(unsigned int class, enum mistake mistake)
{
	static void *blocks[SPAN_MAX_BLOCKS + 1];
	struct span *span = create_full(class);
	unsigned int count = 1 + below(list_blocks(span, true, blocks));
	void **batch = blocks + below(span->blocks - count + 1), *culprit;
	bool interior = mistake == INTERIOR || mistake == ALL_INTERIOR;

	/* Of many bad pointers, the first is blamed if it is also the lowest. */
	if (mistake != ALL_INTERIOR)
		arrange(batch, count, below(NR_SEQUENCES));
	culprit = spoil(span, batch, &count, mistake);
	CHECK_FATAL(span_give(span, batch, count),
		    interior ? INTERIOR_FREE : DOUBLE_FREE, culprit);
	destroy_last();
}

TEST_F(span, bad_frees_are_reported)
{
	for_each_class(class)
		for (int i = 0; i < 10 * NR_MISTAKES; i++)
			check_mistake(class, i % NR_MISTAKES);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* The radix page map against a sorted array. */
#include "page_model.h"
#include "selftests/harness.h"

#define KEYS 512

FIXTURE(map) {
	struct page_map map;
	unsigned long made;
	unsigned long keys[KEYS];	/* ascending; each is its own entry */
	bool present[KEYS];
	uint64_t seed;
};

typedef FIXTURE_DATA(map) fixture_t;

/* The widest gap between neighbouring keys. */
FIXTURE_VARIANT(map) { unsigned long spread; };
FIXTURE_VARIANT_ADD(map, dense) { 2 };
FIXTURE_VARIANT_ADD(map, sparse) { KSPAN_PAGE_LIMIT / KEYS };

FIXTURE_SETUP(map)
{
	self->seed = test_seed();
	for (int i = 1; i < KEYS - 1; i++)
		self->keys[i] = self->keys[i - 1] +
				random_size(&self->seed, variant->spread);
	self->keys[KEYS - 1] = KSPAN_PAGE_LIMIT - 1;
}

/* Erases with nothing preallocated, and inserts with no more than is promised to do. */
static void toggle(fixture_t *self, int i)
{
	prealloc_set(&self->map.nodes, self->present[i] ? 0 : PAGE_MAP_LEVELS - 1,
		  sizeof(struct page_map_node), &self->made);
	if (self->present[i])
		page_map_erase(&self->map, self->keys[i]);
	else
		page_map_insert(&self->map, self->keys[i], &self->keys[i]);
	self->present[i] = !self->present[i];
}

FIXTURE_TEARDOWN(map)
{
	for (int i = 0; i < KEYS; i++)
		if (self->present[i])
			toggle(self, i);
	prealloc_set(&self->map.nodes, 0, 0, &self->made);
	EXPECT_EQ(0, self->made);
	EXPECT_EQ(0, self->map.root.present);
}

static void probe(fixture_t *self, unsigned long page)
{
	unsigned long *next = NULL;

	for (int i = 0; i < KEYS && !next; i++)
		if (self->present[i] && self->keys[i] >= page)
			next = &self->keys[i];
	CHECK(page_map_ceiling(&self->map, page) == next);
	CHECK(page_map_lookup(&self->map, page) ==
	      (next && *next == page ? next : NULL));
}

TEST_F(map, agrees_with_a_sorted_array)
{
	for (int step = 0; step < 4000; step++) {
		int i = random_below(&self->seed, KEYS);

		/* Swing between nearly full and nearly empty. */
		while (self->present[i] != step / 500 % 2 &&
		       random_below(&self->seed, 16))
			i = random_below(&self->seed, KEYS);
		toggle(self, i);
		ASSERT_EQ(self->made,
			  map_validate(&self->map) + self->map.nodes.count);

		for (int near = -1; near <= 1; near++)
			probe(self, self->keys[i] + near);
		probe(self, self->keys[random_below(&self->seed, KEYS)]);
		probe(self, random_size(&self->seed, KSPAN_PAGE_LIMIT));
	}
}

TEST_F(map, pages_past_the_limit_do_not_wrap)
{
	toggle(self, 0);
	toggle(self, KEYS - 1);
	EXPECT_EQ(NULL, page_map_lookup(&self->map, KSPAN_PAGE_LIMIT));
	EXPECT_EQ(NULL, page_map_lookup(&self->map, ~0UL));
	EXPECT_EQ(NULL, page_map_ceiling(&self->map, KSPAN_PAGE_LIMIT));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* Regions that an earlier release stored: whole, damaged and stale. */
#include "selftests/harness.h"

#include <kspan.h>
#include <sched.h>

#include "libshim/region/format.h"
#include "selftests/lib/libc.h"
#include "selftests/samples/sample.h"
#include "selftests/scenario.h"

#define SIZE SAMPLE_REGION_BYTES

FIXTURE(sample) {
	char *memory;
	struct kspan_region *region;
	struct sample_block list[128];
};

FIXTURE_VARIANT(sample) {
	const char *file;
};

FIXTURE_VARIANT_ADD(sample, region) { "region.sample" };
FIXTURE_VARIANT_ADD(sample, buddy) { "buddy.sample" };
FIXTURE_VARIANT_ADD(sample, guarded) { "guarded.sample" };

FIXTURE_SETUP(sample)
{
	int fd = open(sibling_path(variant->file), O_RDONLY);

	self->memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_EQ(SIZE, read(fd, self->memory, SIZE));
	self->region = kspan_region_open(self->memory, SIZE);
	ASSERT_NE(NULL, self->region);
	memcpy(self->list, kspan_region_root(self->region), sizeof(self->list));
}

FIXTURE_TEARDOWN(sample)
{
}

/* Fills the region, and then checks and frees the blocks of @list. */
static void use(struct kspan_region *region, const struct sample_block *list)
{
	for (size_t size = 8 * KiB; size >= 256; size = size * 2 / 3)
		for (void *block; (block = kspan_region_alloc(region, size));)
			memset(block, 0, size);

	for (; list->size; list++) {
		void *block = kspan_region_at(region, list->offset);

		CHECK(all_bytes_are(block, list->size, sample_fill(list)));
		CHECK_OP(kspan_region_usable_size(region, block), ==,
			 list->usable);
		kspan_region_free(region, block);
	}
	CHECK(kspan_region_alloc(region, 4 * KiB));
	CHECK(!kspan_region_close(region));
}

TEST_F(sample, opens_whole)
{
	ASSERT_GT(self->list[48].size, 0);
	use(self->region, self->list);
	EXPECT_NE(NULL, kspan_region_open(self->memory, SIZE));
}

static void flip(void *byte, uint64_t *seed)
{
	*(char *)byte ^= 1 << random_below(seed, 8);
}

/* A byte of the header, of the piece's lists, of a tag or of a descriptor. */
static char *any_metadata(struct kspan_region *region, uint64_t *seed,
			  size_t descriptor_bytes)
{
	struct region_piece *piece = &region->first;
	uint32_t page = random_below(seed, piece->nr_pages);

	switch (random_below(seed, 4)) {
	case 0:
		return (char *)region + random_below(seed, 232);
	case 1:
		return (char *)piece + random_below(seed, sizeof(*piece));
	case 2:
		return (char *)&piece_tags(piece)[page];
	default:
		return (char *)&piece_runs(piece)[page] +
		       random_below(seed, descriptor_bytes);
	}
}

TEST_F(sample, a_flipped_bit_harms_no_closed_region)
{
	static char image[SIZE];
	uint64_t seed = test_seed();
	int opened = 0;

	ASSERT_EQ(0, kspan_region_close(self->region));
	memcpy(image, self->memory, SIZE);
	for (int i = 0; i < 500; i++) {
		memcpy(self->memory, image, SIZE);
		flip(any_metadata(self->region, &seed, 32), &seed);
		if (kspan_region_open(self->memory, SIZE)) {
			use(self->region, self->list);
			opened++;
		}
	}
	EXPECT_GT(opened, 50);
}

/* With no checksum, nothing vouches for the second half of a descriptor. */
TEST_F(sample, a_flipped_bit_harms_no_copy_of_an_open_region)
{
	struct kspan_region *region = self->region;
	struct sample_block *rest = self->list;
	static char image[SIZE];
	uint64_t seed = test_seed();
	int attached = 0;

	for (; rest < self->list + 8; rest++)
		kspan_region_free(region,
				  kspan_region_at(region, rest->offset));
	memcpy(image, self->memory, SIZE);
	for (int i = 0; i < 1000; i++) {
		char *byte;

		memcpy(self->memory, image, SIZE);
		byte = any_metadata(region, &seed, 16);
		/* Each of these would cost a wait; the next test has them. */
		if ((size_t)(byte - (char *)&LOCK_WORD(region->lock)) <
		    sizeof(int))
			continue;
		flip(byte, &seed);
		if (kspan_region_attach(self->memory, SIZE)) {
			use(region, rest);
			attached++;
		}
	}
	EXPECT_GT(attached, 50);
}

static struct kspan_region *new_region(void)
{
	return kspan_region_create(mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0),
				   SIZE, 0);
}

static void expect_busy(void *memory)
{
	/* The first process of a pid namespace ignores unhandled signals. */
	signal(SIGALRM, _exit);
	alarm(10);
	CHECK(!kspan_region_attach(memory, SIZE));
	CHECK_OP(errno, ==, EBUSY);
}

static void attach_to_copy(struct kspan_region *region, pid_t holder)
{
	struct kspan_region *copy = memcpy(new_region(), region, SIZE);

	LOCK_WORD(copy->lock) = holder;
	expect_busy(copy);
}

TEST(a_stale_lock_is_refused_whomever_it_names)
{
	struct kspan_region *region = new_region();
	pid_t nobody = SPAWN(), me = getpid();

	ASSERT_EQ(0, wait_for(nobody));
	pthread_mutex_lock(&region->lock);
	pid_t children[] = {
		SPAWN(attach_to_copy(region, nobody)),
		SPAWN(attach_to_copy(region, me)),
		SPAWN(attach_to_copy(region, 1)),
		SPAWN(attach_to_copy(region, getpid())),
	};

	for (size_t i = 0; i < LENGTH(children); i++)
		EXPECT_EQ(0, wait_for(children[i]));
}

TEST(a_healthy_holder_keeps_its_lock)
{
	struct kspan_region *region = new_region();
	pid_t child;

	/* In a new pid namespace, if that is allowed, the holder has no id. */
	pthread_mutex_lock(&region->lock);
	EXPECT_EQ(0, IN_CHILD(unshare(CLONE_NEWPID);
			      CHECK(!IN_CHILD(expect_busy(region)))));
	child = SPAWN(CHECK(EVENTUALLY(20, kspan_region_attach(region, SIZE))));
	ASSERT_EQ(0, pthread_mutex_unlock(&region->lock));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_NE(NULL, kspan_region_alloc(region, 1));
}

TEST_F(sample, freeing_any_other_address_ends_in_a_report)
{
	struct region_piece *piece = &self->region->first;
	char *const wild[] = {
		(char *)1, (char *)-16, (char *)0xf5f5f5f5f5f5f5f5,
		(char *)(1UL << 63), self->memory, self->memory + SIZE,
		piece_page(piece, 0) - 16, piece_page(piece, piece->nr_pages),
		piece_page(piece, piece->nr_pages) - 1,
		self->memory + self->list[0].offset + 1,
		self->memory + self->list[0].offset + (1UL << 42),
	};

	for (size_t i = 0; i < LENGTH(wild); i++) {
		int log = memfd_create("log", 0);
		char text[KiB] = "";

		EXPECT_TRUE(killed_by(IN_CHILD(dup2(log, 2);
				kspan_region_free(self->region, wild[i])),
				SIGABRT));
		ASSERT_GT(pread(log, text, sizeof(text) - 1, 0), 0);
		EXPECT_NE(NULL, strstr(text, "invalid free"));
		/* The child died holding the lock. */
		LOCK_WORD(self->region->lock) = 0;
	}
}

TEST_HARNESS_MAIN

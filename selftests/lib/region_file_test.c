// SPDX-License-Identifier: GPL-2.0-only
/* A region in a file: its format, reopening it, and sharing it. */
#include "selftests/harness.h"

#include <kspan.h>

#include "libshim/region/format.h"
#include "selftests/common.h"

#define SIZE (256 * KiB)

#define EXPECT_FAILS(failed, error) EXPECT_EQ(error, (failed) ? errno : 0)

/* Two views of one file, each with room to double, and a page out of step. */
FIXTURE(file) {
	int fd;
	char *here, *there;
	struct kspan_region *region;
};

static char *map_file(int fd, size_t skew)
{
	char *space = mmap(NULL, 4 * SIZE, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	space += -(uintptr_t)space % SIZE + skew;
	return mmap(space, 2 * SIZE, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_FIXED, fd, 0);
}

FIXTURE_SETUP(file)
{
	self->fd = fileno(tmpfile());
	ASSERT_EQ(0, ftruncate(self->fd, SIZE));
	self->here = map_file(self->fd, 0);
	self->there = map_file(self->fd, getpagesize());
	self->region = kspan_region_create(self->here, SIZE, 0);
	ASSERT_NE(NULL, self->region);
}

FIXTURE_TEARDOWN(file)
{
}

static int set_text(struct kspan_region *region, const char *text)
{
	char *copy = kspan_region_alloc(region, strlen(text) + 1);

	return kspan_region_set_root(region, strcpy(copy, text));
}

TEST_F(file, reopens_at_another_address)
{
	struct kspan_region *region;

	EXPECT_EQ(NULL, kspan_region_root(self->region));
	ASSERT_EQ(0, set_text(self->region, "kept"));
	ASSERT_EQ(0, kspan_region_close(self->region));
	EXPECT_FAILS(!kspan_region_alloc(self->region, 5), EBADF);
	EXPECT_FAILS(kspan_region_close(self->region), EBADF);
	munmap(self->here, 2 * SIZE);

	region = kspan_region_open(self->there, SIZE);
	ASSERT_NE(NULL, region);
	EXPECT_STREQ("kept", kspan_region_root(region));
	kspan_region_free(region, kspan_region_root(region));
	EXPECT_NE(NULL, kspan_region_alloc(region, SIZE * 9 / 10));
}

TEST_F(file, grows_with_its_file_and_no_other_way)
{
	static char elsewhere[KSPAN_REGION_MIN];
	struct kspan_region *region;

	ASSERT_EQ(0, set_text(self->region, "kept"));
	ASSERT_EQ(0, kspan_region_close(self->region));
	region = kspan_region_open(self->there, SIZE);
	EXPECT_FAILS(kspan_region_add(region, elsewhere, sizeof(elsewhere)),
		     EXDEV);
	ASSERT_EQ(0, ftruncate(self->fd, 2 * SIZE));
	ASSERT_EQ(0, kspan_region_add(region, self->there + SIZE, SIZE));
	ASSERT_EQ(0, kspan_region_close(region));

	EXPECT_FAILS(!kspan_region_open(self->here, SIZE), ERANGE);
	region = kspan_region_open(self->here, 2 * SIZE);
	ASSERT_NE(NULL, region);
	EXPECT_STREQ("kept", kspan_region_root(region));
	EXPECT_NE(NULL, kspan_region_alloc(region, 2 * SIZE * 9 / 10));
}

/* The errno with one bit flipped, or -1 if the refusal changed the file. */
static int open_flipped(char *memory, void *byte)
{
	static char before[SIZE];
	int err;

	*(char *)byte ^= 0x10;
	memcpy(before, memory, SIZE);
	err = kspan_region_open(memory, SIZE) ? 0 : errno;
	if (memcmp(before, memory, SIZE))
		err = -1;
	*(char *)byte ^= 0x10;
	return err;
}

TEST_F(file, each_refusal_names_its_cause)
{
	struct kspan_region *region = self->region;
	struct region_piece *piece = &region->first;
	char *memory = self->here;

	ASSERT_EQ(0, set_text(region, "kept"));
	EXPECT_FAILS(!kspan_region_open(self->there, SIZE), EBUSY);
	ASSERT_EQ(0, kspan_region_close(region));
	EXPECT_FAILS(!kspan_region_attach(memory, SIZE), EBADF);

	EXPECT_FAILS(!kspan_region_open(memory, 0), EMEDIUMTYPE);
	EXPECT_FAILS(!kspan_region_open(memory, 100), ERANGE);
	EXPECT_FAILS(!kspan_region_open(memory, SIZE - 1), ERANGE);
	EXPECT_EQ(EMEDIUMTYPE, open_flipped(memory, &region->magic));
	EXPECT_EQ(EPROTONOSUPPORT, open_flipped(memory, &region->version));
	EXPECT_EQ(EUCLEAN, open_flipped(memory, &region->root));
	EXPECT_EQ(EUCLEAN, open_flipped(memory, &region->state));
	EXPECT_EQ(EUCLEAN, open_flipped(memory, &piece->nr_pages));
	EXPECT_EQ(EUCLEAN, open_flipped(memory, piece_tags(piece) + 100));
	EXPECT_EQ(EUCLEAN, open_flipped(memory, &piece_runs(piece)->free));
	EXPECT_NE(NULL, kspan_region_open(memory, SIZE));
}

TEST_F(file, alignment_that_a_move_has_lost_is_refused)
{
	char *copy = aligned_alloc(1024, SIZE + 1024) + 32;
	struct kspan_region *region;

	ASSERT_EQ(0, kspan_region_close(self->region));
	region = kspan_region_open(memcpy(copy, self->here, SIZE), SIZE);
	ASSERT_NE(NULL, region);
	EXPECT_NE(NULL, kspan_region_aligned_alloc(region, 32, 1));
	EXPECT_FAILS(!kspan_region_aligned_alloc(region, 64, 1), EINVAL);

	region = kspan_region_create(self->here, SIZE, KSPAN_REGION_BUDDY);
	EXPECT_FAILS(!kspan_region_attach(self->there, SIZE), EADDRNOTAVAIL);
	ASSERT_EQ(0, kspan_region_close(region));
	EXPECT_FAILS(!kspan_region_open(memcpy(copy, self->here, SIZE), SIZE),
		     EADDRNOTAVAIL);
	region = kspan_region_open(self->there, SIZE);
	ASSERT_NE(NULL, region);
	copy = kspan_region_alloc(region, SIZE / 4);
	EXPECT_TRUE(copy && !((uintptr_t)copy % (SIZE / 4)));
}

/*
 * The checksum covers every stored field, and these blocks every size class. If
 * this fails, either files no longer open and REGION_VERSION must rise, or else
 * only the choice of blocks has changed.
 */
TEST_F(file, the_stored_format_is_that_of_version_1)
{
	for (size_t size = 16; size <= 5000; size += size / 16)
		ASSERT_NE(NULL, kspan_region_alloc(self->region, size));
	ASSERT_EQ(0, kspan_region_close(self->region));
	EXPECT_EQ(0, memcmp(self->here, "kspanRGN\1\0\0\0", 12));
	EXPECT_EQ(0xe6fac0a636e278fbULL, self->region->checksum);
}

static bool churn(struct kspan_region *region, unsigned int seed)
{
	unsigned int *held[16] = {}, mark = seed;

	for (int i = 0; i < 20000; i++) {
		unsigned int **slot = &held[rand_r(&seed) % ARRAY_SIZE(held)];

		if (*slot && **slot != mark)
			return false;
		kspan_region_free(region, *slot);
		*slot = kspan_region_alloc(region, 4 << rand_r(&seed) % 12);
		if (*slot)
			**slot = mark;
	}
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		kspan_region_free(region, held[i]);
	return true;
}

TEST_F(file, two_processes_share_it_at_different_addresses)
{
	struct kspan_region *joined = kspan_region_attach(self->there, SIZE);
	pid_t child = SPAWN(CHECK(joined && churn(joined, 1)));

	EXPECT_TRUE(churn(self->region, 2));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_NE(NULL, kspan_region_alloc(self->region, SIZE * 9 / 10));
}

TEST_F(file, a_death_under_the_lock_stalls_nobody)
{
	if (emulated_cpu())
		SKIP(return, "qemu-user has no robust futexes");
	ASSERT_EQ(0, IN_CHILD(pthread_mutex_lock(&self->region->lock)));

	EXPECT_FAILS(!kspan_region_alloc(self->region, 1), EOWNERDEAD);
	EXPECT_FAILS(!kspan_region_attach(self->there, SIZE), EOWNERDEAD);
	EXPECT_FAILS(kspan_region_close(self->region), EOWNERDEAD);
	EXPECT_FAILS(!kspan_region_open(self->there, SIZE), EBUSY);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* Shared heaps that have no members: from an earlier release, and damaged. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "selftests/harness.h"
#include "selftests/module/shared.h"
#include "selftests/samples/sample.h"
#include "selftests/scenario.h"

/* From docs/shared-heaps.md, for a heap of up to 32 MiB. */
#define LAST_MEMBER_AT	64
#define FRONTIER_AT	72
#define ROOT_AT		(4 * KiB + 56)
#define MAPS_AT		(32 * KiB)
#define TABLE_AT	(64 * KiB)
#define DATA_AT		(128 * KiB)
#define ENTRY_BYTES	64
#define SEAL_AT		11
#define HOLDER_AT	12

/* Leaves a hole for each page of zeros, as cp may. */
static int sparse_copy(int from, int to)
{
	size_t size = lseek(from, 0, SEEK_END);
	char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, from, 0);

	CHECK(!ftruncate(to, size));
	for (size_t at = 0; at < size; at += 4 * KiB)
		if (!all_bytes_are(bytes + at, 4 * KiB, 0))
			CHECK(pwrite(to, bytes + at, 4 * KiB, at) > 0);
	munmap(bytes, size);
	return to;
}

static int copy_sample(void)
{
	return sparse_copy(open(sibling_path("shared.sample"), O_RDONLY),
			   memfd_create("heap", 0));
}

static struct kspan_shared *open_file(int fd)
{
	return kspan_shared_open_fd(fd, KSPAN_SHARED_ANYWHERE, 0);
}

TEST(the_sample_opens_whole)
{
	struct kspan_shared *heap = open_file(copy_sample());
	struct sample_block *list;
	int count = 0;
	void *chain;

	ASSERT_NE(NULL, heap);
	list = kspan_shared_root(heap, SAMPLE_ROOT);
	chain = fill_heap(heap, 64 * KiB);
	for (struct sample_block *entry = list; entry->size; entry++, count++) {
		void *block = kspan_shared_at(heap, entry->offset);

		ASSERT_TRUE(all_bytes_are(block, entry->size,
					  sample_fill(entry)));
		ASSERT_EQ(entry->usable, kspan_shared_usable_size(heap, block));
		kspan_shared_free(heap, block);
	}
	EXPECT_EQ(98, count);
	free_chain(heap, chain);
	kspan_shared_free(heap, list);
	check_all_is_free(heap);
}

/* Owners in the span and in its entry; spans of one chunk and of several. */
static const size_t sizes[] = { 64, 1000, 16 * KiB, 40 * KiB, 300 * KiB };

#define USED_CHUNKS 18

/* A closed heap with a published block of each size, and its file's image. */
FIXTURE(stored) {
	int fd;
	char *file;
	char image[DATA_AT + USED_CHUNKS * CHUNK];
	uint64_t offsets[LENGTH(sizes)];
	uint64_t seed;
	int opened, refused;
};

FIXTURE_SETUP(stored)
{
	struct kspan_shared *heap;

	self->seed = test_seed();
	self->fd = memfd_create("heap", 0);
	heap = kspan_shared_open_fd(self->fd, O_CREAT, 22 * CHUNK);
	for (size_t i = 0; i < LENGTH(sizes); i++) {
		void *block = kspan_shared_alloc_published(heap, 1, sizes[i]);

		touch_pages(block, sizes[i], 1 + i);
		self->offsets[i] = kspan_shared_offset(heap, block);
	}
	ASSERT_LE(stats_of(heap).held, USED_CHUNKS * CHUNK);
	kspan_shared_set_root(heap, "first",
			      kspan_shared_at(heap, self->offsets[0]));
	kspan_shared_close(heap);
	self->file = mmap(NULL, sizeof(self->image), PROT_READ | PROT_WRITE,
			  MAP_SHARED, self->fd, 0);
	memcpy(self->image, self->file, sizeof(self->image));
}

FIXTURE_TEARDOWN(stored)
{
}

/* Takes all that the heap will give, and then checks and frees the blocks. */
static void use(struct kspan_shared *heap, const uint64_t *offsets)
{
	for (void *block = NULL; (block = kspan_shared_next(heap, block));)
		CHECK(kspan_shared_usable_size(heap, block));
	CHECK(!kspan_shared_trim(heap));
	CHECK(kspan_shared_alloc(heap, sizes[0]) !=
	      kspan_shared_at(heap, offsets[0]));
	for (void *block; (block = kspan_shared_alloc(heap, CHUNK));)
		touch_pages(block, CHUNK, 0);

	for (size_t i = 0; i < LENGTH(sizes); i++) {
		void *block = kspan_shared_at(heap, offsets[i]);

		CHECK(pages_hold(block, sizes[i], 1 + i));
		kspan_shared_free(heap, block);
	}
	kspan_shared_close(heap);
}

static void try_flip(FIXTURE_DATA(stored) * self, size_t at, size_t bit)
{
	struct kspan_shared *heap;

	self->file[at + bit / 8] ^= 1 << bit % 8;
	heap = open_file(self->fd);
	if (heap) {
		use(heap, self->offsets);
		self->opened++;
		CHECK(pwrite(self->fd, self->image, sizeof(self->image),
			     0) > 0);
	} else {
		CHECK(errno == EUCLEAN || errno == EOVERFLOW);
		self->refused++;
		self->file[at + bit / 8] ^= 1 << bit % 8;
	}
}

static void try_flips(FIXTURE_DATA(stored) * self, size_t at, size_t bytes,
		      int count)
{
	while (count--)
		try_flip(self, at, random_below(&self->seed, 8 * bytes));
}

static size_t entry_at(uint64_t offset)
{
	return TABLE_AT + (offset - DATA_AT) / CHUNK * ENTRY_BYTES;
}

TEST_F(stored, any_flipped_bit_of_a_shape_is_refused)
{
	for (size_t i = 0; i < LENGTH(sizes); i++)
		for (int bit = 0; bit < 32; bit++)
			try_flip(self, entry_at(self->offsets[i]), bit);
	EXPECT_EQ(0, self->opened);
}

TEST_F(stored, a_flipped_bit_elsewhere_harms_no_block)
{
	for (int bit = 0; bit < 8; bit++)
		try_flip(self, FRONTIER_AT, bit);
	try_flip(self, LAST_MEMBER_AT, 0);
	try_flips(self, LAST_MEMBER_AT, 32, 20);
	try_flips(self, MAPS_AT, 6 * KiB, 5);
	for (int chunk = 0; chunk < USED_CHUNKS + 2; chunk++)
		try_flips(self, TABLE_AT + chunk * ENTRY_BYTES, 20, 4);
	EXPECT_GT(self->opened, 20);
	EXPECT_GT(self->refused, 20);
}

TEST_F(stored, a_damaged_owner_keeps_its_block)
{
	try_flips(self, DATA_AT + CHUNK / (sizes[0] + 4) * sizes[0], 4, 4);
	try_flips(self, entry_at(self->offsets[4]) + HOLDER_AT + 4, 4, 4);
	EXPECT_EQ(8, self->opened);
}

TEST_F(stored, a_root_outside_the_heap_is_refused)
{
	try_flip(self, ROOT_AT, 0);
	try_flip(self, ROOT_AT, 20);
	try_flip(self, ROOT_AT, 40);
	EXPECT_EQ(0, self->opened);
}

TEST_F(stored, a_reader_is_not_led_outside_the_file)
{
	char path[32];

	sprintf(path, "/proc/self/fd/%d", self->fd);
	self->file[TABLE_AT + 8] = 100;
	CHECK_FAILS(!open_file(open(path, O_RDONLY)), EUCLEAN);
	self->file[TABLE_AT + 8] = 0;
	self->file[TABLE_AT + 21 * ENTRY_BYTES] = 96;
	CHECK_FAILS(!open_file(open(path, O_RDONLY)), EUCLEAN);
}

/* As a writer that knows no seals leaves a span that it has made again. */
TEST_F(stored, a_stale_seal_is_ignored_and_renewed)
{
	self->file[TABLE_AT + HOLDER_AT + 3] = 0;
	self->file[TABLE_AT + SEAL_AT]++;
	kspan_shared_trim(open_file(self->fd));
	EXPECT_EQ(0, memcmp(self->file + TABLE_AT + SEAL_AT,
			    self->image + TABLE_AT + SEAL_AT, 5));
}

static size_t bytes_taken(int fd)
{
	struct stat file;

	CHECK(!fstat(fd, &file));
	return file.st_blocks * 512;
}

TEST(a_copy_gets_memory_for_its_spans_and_no_more)
{
	struct kspan_shared *heap = anonymous_heap(4 * MiB);
	int copy = memfd_create("copy", 0);
	void *freed;

	ASSERT_NE(NULL, kspan_shared_alloc_published(heap, 1, MiB));
	freed = kspan_shared_alloc(heap, 2 * MiB);
	touch_pages(freed, 2 * MiB, 1);
	kspan_shared_free(heap, freed);
	ASSERT_NE(NULL, open_file(sparse_copy(kspan_shared_fd(heap), copy)));
	EXPECT_GT(bytes_taken(copy), MiB);
	EXPECT_LE(bytes_taken(copy), MiB + DATA_AT);
}

static void mount_small_tmpfs(void)
{
	CHECK(!unshare(CLONE_NEWNS));
	CHECK(!mount(NULL, "/dev/shm", NULL, MS_PRIVATE, NULL));
	CHECK(!mount("small", "/dev/shm", "tmpfs", 0, "size=6m"));
}

TEST(memory_comes_back_after_a_refusal_and_after_a_close)
{
	struct kspan_shared *heap;
	size_t empty;
	int fd;

	mount_small_tmpfs();
	heap = kspan_shared_open("/heap", O_RDWR | O_CREAT, 0600, 16 * MiB);
	fd = dup(kspan_shared_fd(heap));
	empty = bytes_taken(fd);
	CHECK_FAILS(!kspan_shared_alloc(heap, 12 * MiB), ENOMEM);
	EXPECT_EQ(empty, bytes_taken(fd));
	ASSERT_NE(NULL, kspan_shared_alloc(heap, 5 * MiB));
	kspan_shared_close(heap);
	EXPECT_TRUE(EVENTUALLY(10, bytes_taken(fd) <= DATA_AT));
}

TEST(freeing_any_other_address_aborts_even_on_a_full_tmpfs)
{
	struct kspan_shared *heap;
	char *block;
	int filler;

	mount_small_tmpfs();
	heap = kspan_shared_open("/heap", O_RDWR | O_CREAT, 0600, GiB);
	block = kspan_shared_alloc(heap, 300 * KiB);
	filler = open("/dev/shm/filler", O_WRONLY | O_CREAT, 0600);
	while (write(filler, block, 256 * KiB) > 0)
		;
	char *const wild[] = {
		(char *)1, (char *)-16, (char *)0xf5f5f5f5f5f5f5f5, block - 16,
		block + 16, block + CHUNK, block + MiB, block + GiB / 2,
		block + GiB,
	};

	for (size_t i = 0; i < LENGTH(wild); i++)
		EXPECT_TRUE(killed_by(IN_CHILD(close(2);
				kspan_shared_free(heap, wild[i])), SIGABRT));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* The kernel treats heap blocks like any other private memory. */
#include <glob.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "selftests/harness.h"
#include "workload.h"

/* The part of a block that each test uses. */
#define SIZE (16 * KiB)

FIXTURE(block) {
	char *bytes;
	struct iovec vector;
};

FIXTURE_VARIANT(block) { size_t size; };
FIXTURE_VARIANT_ADD(block, small) { 64 * KiB };
FIXTURE_VARIANT_ADD(block, large) { 4 * MiB };

FIXTURE_SETUP(block)
{
	self->bytes = memset(valloc(variant->size), 'o', variant->size);
	self->vector = (struct iovec){ self->bytes, SIZE };
}

/* Whatever was done to the block, the heap can have it back. */
FIXTURE_TEARDOWN(block)
{
	free(self->bytes);
	malloc_trim(0);
	EXPECT_TRUE(all_bytes_are(calloc(variant->size, 1), variant->size, 0));
}

TEST_F(block, direct_io)
{
	int fd = open(own_path(), O_RDONLY | O_DIRECT);
	char expected[SIZE + 1];

	if (fd < 0 && errno == EINVAL)
		SKIP(return, "the file system has no direct I/O");
	read_file(own_path(), expected, sizeof(expected));
	ASSERT_EQ(SIZE, read(fd, self->bytes, SIZE));
	EXPECT_EQ(0, memcmp(expected, self->bytes, SIZE));
}

TEST_F(block, vmsplice)
{
	char copy[SIZE];
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(SIZE, vmsplice(ends[1], &self->vector, 1, 0));
	ASSERT_EQ(SIZE, read(ends[0], copy, SIZE));
	EXPECT_TRUE(all_bytes_are(copy, SIZE, 'o'));
}

TEST_F(block, process_vm_readv)
{
	pid_t child;

	if (emulated_cpu())
		SKIP(return, "the emulator lacks the call");
	child = SPAWN(pause());
	memset(self->bytes, 0, SIZE);
	EXPECT_EQ(SIZE, process_vm_readv(child, &self->vector, 1,
					 &self->vector, 1, 0));
	EXPECT_TRUE(all_bytes_are(self->bytes, SIZE, 'o'));
	kill(child, SIGKILL);
	wait_for(child);
}

static void *wait_on(void *word)
{
	return (void *)syscall(SYS_futex, word, FUTEX_WAIT, *(int *)word, NULL);
}

TEST_F(block, shared_futex)
{
	pthread_t waiter = start_thread(wait_on, self->bytes);

	ASSERT_TRUE(EVENTUALLY(20, syscall(SYS_futex, self->bytes, FUTEX_WAKE,
					   1) == 1));
	EXPECT_EQ(NULL, join_thread(waiter));
}

TEST_F(block, mprotect)
{
	ASSERT_EQ(0, mprotect(self->bytes, SIZE, PROT_NONE));
	exercise_heap();
	EXPECT_EQ(-1, access(self->bytes, F_OK));
	EXPECT_EQ(EFAULT, errno);
	ASSERT_EQ(0, mprotect(self->bytes, SIZE, PROT_READ | PROT_WRITE));
	EXPECT_TRUE(all_bytes_are(self->bytes, variant->size, 'o'));
}

TEST_F(block, mlock_and_then_realloc)
{
	ASSERT_EQ(0, mlock(self->bytes, SIZE));
	EXPECT_LE(SIZE / KiB, file_field("/proc/self/status", "VmLck"));
	self->bytes = realloc(self->bytes, 64 * MiB);
	ASSERT_NE(NULL, self->bytes);
	EXPECT_TRUE(all_bytes_are(self->bytes, variant->size, 'o'));
}

TEST_F(block, dontneed)
{
	ASSERT_EQ(0, madvise(self->bytes, variant->size, MADV_DONTNEED));
	EXPECT_EQ(0, resident_bytes(self->bytes, variant->size));
	EXPECT_TRUE(all_bytes_are(self->bytes, variant->size, 0));
}

#define DUMPED (8 * MiB)

SCENARIO(dump_core)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 1 * GiB, 1 * GiB });
	for (size_t i = 0; i < DUMPED / 2 / KiB; i++)
		memset(malloc(1 * KiB), 0xc5, 1 * KiB);
	memset(malloc(DUMPED / 2), 0xc5, DUMPED / 2);
	abort();
}

TEST(a_core_dump_holds_the_heap_and_stays_near_its_size)
{
	size_t found = 0;
	struct stat status;
	char pattern[256];
	uint8_t *core;
	glob_t names;
	int fd;

	if (emulated_cpu())
		SKIP(return, "the dump would be the emulator's");
	read_file("/proc/sys/kernel/core_pattern", pattern, sizeof(pattern));
	if (strncmp(pattern, "core", 4))
		SKIP(return, "core dumps go elsewhere");
	ASSERT_TRUE(WCOREDUMP(RUN_SCENARIO(dump_core).status));
	ASSERT_EQ(0, glob("core*", 0, NULL, &names));
	fd = open(names.gl_pathv[0], O_RDONLY);
	ASSERT_EQ(0, fstat(fd, &status));
	unlink(names.gl_pathv[0]);
	ASSERT_GE(2 * DUMPED, status.st_size);

	core = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	for (off_t at = 512; at < status.st_size; at += 64)
		found += core[at] == 0xc5 ? 64 : 0;
	EXPECT_LE(DUMPED, found);
}

TEST_HARNESS_MAIN

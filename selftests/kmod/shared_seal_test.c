// SPDX-License-Identifier: GPL-2.0-only
/* The module punches no hole in a file where fallocate() would refuse to. */
#include "selftests/harness.h"
#include "selftests/kmod/shared.h"

/* The first byte of a chunk that was freed after its file got @seals. */
static char byte_after_free(int seals)
{
	int file = memfd_create("sealed", MFD_ALLOW_SEALING), heap;
	__u64 chunk = kspan_run(0, 1, KSPAN_CLEAN);
	char byte;

	CHECK(!ftruncate(file, KSPAN_CHUNK_SIZE));
	heap = shared_attach(file, 1, 0);
	CHECK(shared_join(heap, 1) != MAP_FAILED);
	CHECK(!SHARED(heap, LOAD, .run = chunk));
	CHECK_OP(shared_get(heap, 1, 1), ==, chunk);
	CHECK_OP(pwrite(file, "x", 1, 0), ==, 1);

	CHECK(!fcntl(file, F_ADD_SEALS, seals));
	CHECK(!SHARED(heap, PUT, .member = 1, .run = chunk));
	CHECK_OP(pread(file, &byte, 1, 0), ==, 1);
	return byte;
}

TEST(only_seals_against_writing_keep_free_chunks)
{
	EXPECT_EQ('x', byte_after_free(F_SEAL_WRITE));
	EXPECT_EQ('x', byte_after_free(F_SEAL_FUTURE_WRITE));
	EXPECT_EQ(0, byte_after_free(F_SEAL_SHRINK | F_SEAL_GROW));
}

TEST_HARNESS_MAIN

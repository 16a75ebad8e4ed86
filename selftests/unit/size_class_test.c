// SPDX-License-Identifier: GPL-2.0-only
/* What size_class.h promises, for every size. */
#include "libshim/base/size_class.h"
#include "selftests/harness.h"

TEST(every_size_gets_the_smallest_class_that_holds_it)
{
	for (size_t size = 0; size <= SIZE_CLASS_MAX; size++) {
		unsigned int class = size_class_of(size);

		ASSERT_GE(class, FIRST_CLASS);
		ASSERT_LT(class, NR_CLASSES);
		ASSERT_GE(size_class_bytes(class), size);
		ASSERT_TRUE(class == FIRST_CLASS ||
			    size_class_bytes(class - 1) < size);
	}
}

TEST(rounding_wastes_at_most_an_eighth)
{
	for (size_t size = 1; size <= SIZE_CLASS_MAX; size++)
		ASSERT_LT(size_class_bytes(size_class_of(size)) - size,
			  size > 128 ? size / 8 : MIN_ALIGN);
}

TEST(a_class_is_as_aligned_as_its_sizes)
{
	for (size_t size = 1; size <= SIZE_CLASS_MAX; size++) {
		size_t bytes = size_class_bytes(size_class_of(size));

		ASSERT_EQ(0, bytes % MIN_ALIGN);
		ASSERT_EQ(0, bytes % (size & -size));
	}
}

TEST(every_class_is_used)
{
	for_each_class(class)
		ASSERT_EQ(class, size_class_of(size_class_bytes(class)));
	EXPECT_EQ(SIZE_CLASS_MAX, size_class_bytes(NR_CLASSES - 1));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* C++'s new and delete, in each of their forms. */
#include <kselftest.h>
#include <new>

#include "figures.h"

/* Only some compilers declare the sized forms by default. */
void operator delete(void *block, size_t size) noexcept;
void operator delete[](void *block, size_t size) noexcept;
void operator delete(void *block, size_t size, std::align_val_t) noexcept;
void operator delete[](void *block, size_t size, std::align_val_t) noexcept;

static const size_t too_much = SIZE_MAX / 4;
static const std::align_val_t wide{ 1024 };
static int calls;

template <typename Call> static bool throws_bad_alloc(Call call)
{
	try {
		(void)call();
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

static bool every_form_uses_this_heap()
{
	const uint64_t live = figures().live;
	void *plain[] = {
		operator new(64), operator new(64, std::nothrow),
		operator new[](64), operator new[](64, std::nothrow),
	};
	void *aligned[] = {
		operator new(1024, wide), operator new(1024, wide, std::nothrow),
		operator new[](1024, wide),
		operator new[](1024, wide, std::nothrow),
	};
	bool good = figures().live == live + 4 * 64 + 4 * 1024;

	for (void *block : aligned)
		good &= (uintptr_t)block % 1024 == 0;
	operator delete(plain[0]);
	operator delete(plain[1], 64);
	operator delete[](plain[2]);
	operator delete[](plain[3], 64);
	operator delete(aligned[0], wide);
	operator delete(aligned[1], 1024, wide);
	operator delete[](aligned[2], wide);
	operator delete[](aligned[3], 1024, wide);
	return good && figures().live == live;
}

static bool a_size_is_only_a_hint()
{
	const uint64_t live = figures().live;

	operator delete(operator new(5000), 16);
	operator delete(operator new(16), 1 * MiB);
	return figures().live == live;
}

static bool failure_throws_bad_alloc()
{
	return throws_bad_alloc([] { return operator new(too_much); }) &&
	       throws_bad_alloc([] { return operator new[](too_much); }) &&
	       throws_bad_alloc([] { return operator new(too_much, wide); });
}

static bool nothrow_gives_null_even_if_the_handler_throws()
{
	bool good = !operator new(too_much, std::nothrow);

	std::set_new_handler([] { throw std::bad_alloc(); });
	good &= !operator new[](too_much, std::nothrow) &&
		!operator new(too_much, wide, std::nothrow);
	std::set_new_handler(nullptr);
	return good;
}

static bool the_handler_runs_until_it_is_removed()
{
	std::set_new_handler([] {
		if (++calls == 3)
			std::set_new_handler(nullptr);
	});
	return throws_bad_alloc([] { return operator new(too_much); }) &&
	       calls == 3;
}

static bool the_handler_can_make_room()
{
	kspan_set_limit(4 * MiB);
	std::set_new_handler([] { kspan_set_limit(0); });
	operator delete(operator new(8 * MiB));
	return !figures().limit;
}

#define RUN(test) ksft_test_result(test(), #test "\n")

int main()
{
	ksft_print_header();
	ksft_set_plan(6);
	RUN(every_form_uses_this_heap);
	RUN(a_size_is_only_a_hint);
	RUN(failure_throws_bad_alloc);
	RUN(nothrow_gives_null_even_if_the_handler_throws);
	RUN(the_handler_runs_until_it_is_removed);
	RUN(the_handler_can_make_room);
	ksft_finished();
}

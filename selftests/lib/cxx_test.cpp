// SPDX-License-Identifier: GPL-2.0-only
#include <kspan.hpp>

#include <list>
#include <map>
#include <unordered_map>
#include <vector>

#include "selftests/cxx_harness.hpp"

namespace {

struct alignas(256) wide {
	int value;
};

struct test_region {
	std::vector<char> memory = std::vector<char>(1 << 20);
	kspan_region *get =
		kspan_region_create(memory.data(), memory.size(), 0);

	bool holds(const void *address) const
	{
		return address >= &memory.front() && address <= &memory.back();
	}

	uint64_t live() const
	{
		kspan_region_stats stats;

		kspan_region_get_stats(get, &stats);
		return stats.live;
	}
};

/* Sequences, nodes, bucket arrays and a wide alignment. */
template <class Allocator> void fill_containers(const Allocator &allocator)
{
	using traits = std::allocator_traits<Allocator>;
	using for_wide = typename traits::template rebind_alloc<wide>;
	using for_pairs = typename traits::template rebind_alloc<
		std::pair<const int, int>>;

	std::vector<wide, for_wide> vector(allocator);
	std::map<int, int, std::less<>, for_pairs> map(allocator);
	std::unordered_map<int, int, std::hash<int>, std::equal_to<>, for_pairs>
		table(allocator);

	for (int i = 0; i < 500; i++) {
		vector.push_back({ i });
		REQUIRE(uintptr_t(vector.data()) % alignof(wide) == 0);
		map[i] = table[i] = -i;
		map.erase(i / 2 - 1);
	}
	for (int i = 250; i < 500; i++)
		REQUIRE(vector[i].value == i && map.at(i) == -i &&
			table.at(i) == -i);
}

template <class Resource> void fill_pmr_containers(Resource &&resource)
{
	fill_containers(std::pmr::polymorphic_allocator<char>(&resource));
}

void containers_work_on_the_heap()
{
	static_assert(sizeof(std::vector<int, kspan::allocator<int>>) ==
		      sizeof(std::vector<int>));
	fill_containers(kspan::allocator<char>());
	fill_pmr_containers(kspan::heap_resource());
}

void containers_work_in_a_pool()
{
	kspan::pool pool(48);
	void *object = kspan_pool_alloc(pool.get());
	std::list<long, kspan::pool_allocator<long>> list(pool.get());

	kspan_pool_free(pool.get(), object);
	list.push_back(1);
	REQUIRE(uintptr_t(&list.front()) - uintptr_t(object) < 48);
	fill_containers(list.get_allocator());
	fill_pmr_containers(kspan::pool_resource(pool.get()));
	REQUIRE(throws<std::invalid_argument>([] { kspan::pool(8, 3); }));
}

void containers_work_in_a_region()
{
	test_region region;
	kspan::region_resource resource(region.get);

	fill_containers(kspan::region_allocator<char>(region.get));
	fill_pmr_containers(resource);
	REQUIRE(region.live() == 0);
	REQUIRE(region.holds(std::pmr::vector<int>(9, &resource).data()));
}

void assignment_keeps_the_region_and_swap_takes_it_along()
{
	using vector = std::vector<int, kspan::region_allocator<int>>;
	test_region one, two;
	vector a(10, 1, one.get), b(20, 2, two.get);

	REQUIRE(a.get_allocator() != b.get_allocator());
	a = std::move(b);
	REQUIRE(one.holds(a.data()) && a.size() == 20);
	a.swap(b);
	b.resize(1000);
	REQUIRE(one.holds(b.data()));
}

void exhaustion_throws()
{
	test_region region;
	kspan::region_allocator<int> allocator(region.get);
	kspan::region_resource resource(region.get);

	REQUIRE(throws<std::bad_alloc>([&] {
		(void)allocator.allocate(1 << 20);
	}));
	REQUIRE(throws<std::bad_alloc>([&] {
		(void)resource.allocate(1 << 20);
	}));
	REQUIRE(throws<std::bad_array_new_length>([&] {
		(void)allocator.allocate(SIZE_MAX / sizeof(int) + 2);
	}));
}

struct node {
	static inline int live;
	kspan::object_pool<node>::unique_ptr next;

	explicit node(bool fail = false)
	{
		if (fail)
			throw std::runtime_error("refused");
		live++;
	}

	~node() { live--; }
};

void pools_give_back_their_empty_chunks()
{
	kspan::pool pool(48);
	kspan::object_pool<node> nodes;
	auto only = nodes.make_unique();

	kspan_pool_free(pool.get(), kspan_pool_alloc(pool.get()));
	REQUIRE(pool.trim() >= 48);
	REQUIRE(nodes.trim() == 0);
	only.reset();
	REQUIRE(nodes.trim() >= sizeof(node));
}

void an_object_pool_constructs_and_destructs()
{
	kspan::object_pool<node> pool(KSPAN_POOL_UNLOCKED);
	kspan::object_pool<wide> aggregates;
	node *first = pool.create();

	REQUIRE(node::live == 1);
	pool.destroy(first);
	pool.destroy(nullptr);
	REQUIRE(node::live == 0);
	REQUIRE(throws<std::runtime_error>([&] { (void)pool.create(true); }));
	REQUIRE(pool.make_unique().get() == first);
	REQUIRE(node::live == 0);
	REQUIRE(aggregates.create(7)->value == 7);
	REQUIRE(uintptr_t(aggregates.create()) % alignof(wide) == 0);
}

void objects_that_own_each_other_go_once_with_their_pool()
{
	{
		kspan::object_pool<node> pool;

		for (int i = 0; i < 300; i++) {
			node *owner = pool.create();

			owner->next = pool.make_unique();
			if (i % 3 == 0)
				pool.destroy(owner);
		}
		REQUIRE(node::live == 400);
	}
	REQUIRE(node::live == 0);
}

} // namespace

int main()
{
	run_cases({
		CASE(containers_work_on_the_heap),
		CASE(containers_work_in_a_pool),
		CASE(containers_work_in_a_region),
		CASE(assignment_keeps_the_region_and_swap_takes_it_along),
		CASE(exhaustion_throws),
		CASE(pools_give_back_their_empty_chunks),
		CASE(an_object_pool_constructs_and_destructs),
		CASE(objects_that_own_each_other_go_once_with_their_pool),
	});
}

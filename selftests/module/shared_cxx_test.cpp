// SPDX-License-Identifier: GPL-2.0-only
/*
 * Standard containers in a shared heap. Each role runs in a process started by
 * exec, so nothing but the heap has the same address in any two.
 */
#include <kspan.hpp>

#include <map>
#include <numeric>
#include <scoped_allocator>
#include <semaphore.h>
#include <vector>

#include "selftests/common.h"
#include "selftests/cxx_harness.hpp"

namespace {

constexpr const char *NAME = "/kspan_shared_cxx_test";
constexpr int COUNT = 2000;

using numbers = std::vector<int, kspan::shared_allocator<int>>;
using entries = kspan::shared_allocator<std::pair<const int, numbers>>;

struct containers {
	sem_t lock;
	numbers vector;
	std::map<int, numbers, std::less<>,
		 std::scoped_allocator_adaptor<entries>> map;

	explicit containers(kspan_shared *heap)
		: vector(heap), map(entries(heap))
	{
		sem_init(&lock, true, 1);
	}
};

kspan_shared *open_heap()
{
	kspan_shared *heap =
		kspan_shared_open(NAME, O_RDWR | O_CREAT, 0600, 16 * MiB);

	REQUIRE(heap);
	return heap;
}

containers &root_of(kspan_shared *heap)
{
	void *root = kspan_shared_root(heap, "containers");

	REQUIRE(root);
	return *static_cast<containers *>(root);
}

void build(kspan_shared *heap)
{
	kspan::shared_source source(heap);
	auto *root = kspan::create<containers>(source, heap);

	for (int i = 0; i < COUNT; i++) {
		root->vector.push_back(i);
		root->map[i].assign(3, i);
	}
	REQUIRE(!kspan_shared_set_root(heap, "containers", root));
}

/* Moves each of COUNT / 2 entries from the map's front to a new key. */
void change(kspan_shared *heap)
{
	containers &root = root_of(heap);

	for (int i = 0; i < COUNT / 2; i++) {
		sem_wait(&root.lock);
		int key = root.map.begin()->second.at(2);

		root.map.erase(key);
		root.map[key + COUNT].assign(40, key + COUNT);
		root.vector.push_back(key + COUNT);
		sem_post(&root.lock);
	}
}

pid_t start(const char *role)
{
	return SPAWN(CHECK(!execl("/proc/self/exe", "test", role, nullptr)));
}

void containers_pass_between_separate_processes()
{
	std::vector<int> expected(2 * COUNT);

	kspan_shared_unlink(NAME);
	REQUIRE(wait_for(start("build")) == 0);
	for (pid_t changer : { start("change"), start("change") })
		REQUIRE(wait_for(changer) == 0);

	kspan_shared *heap = open_heap();
	containers &root = root_of(heap);

	kspan_shared_unlink(NAME);
	REQUIRE(!kspan_shared_trim(heap));
	std::iota(expected.begin(), expected.end(), 0);
	REQUIRE(std::equal(root.vector.begin(), root.vector.end(),
			   expected.begin(), expected.end()));
	REQUIRE(root.map.size() == COUNT);
	for (int key = COUNT; key < 2 * COUNT; key++)
		REQUIRE(root.map.at(key) == numbers(40, key, heap));

	kspan::destroy(kspan::shared_source(heap), &root);
	REQUIRE(!kspan_shared_next(heap, nullptr));
	kspan_shared_close(heap);
}

void a_resource_allocates_in_the_heap_until_it_is_full()
{
	kspan_shared *heap = open_heap();
	kspan::shared_resource resource(heap);
	std::pmr::vector<char> vector(1000, &resource);

	kspan_shared_unlink(NAME);
	REQUIRE(kspan_shared_owner(heap, vector.data()) ==
		KSPAN_SHARED_PUBLISHED);
	REQUIRE(uintptr_t(resource.allocate(1, 512)) % 512 == 0);
	REQUIRE(throws<std::bad_alloc>([&] { vector.resize(17 * MiB); }));
}

void the_example_counts_words_across_runs()
{
	FILE *output = popen("set -e; run=$BUILD/selftests/module/shared_words;"
			     "trap 'rm /dev/shm/kspan_words_test' EXIT;"
			     "$run /kspan_words_test a_word_of_many_letters b;"
			     "$run /kspan_words_test b", "r");
	char text[256];

	read_text(fileno(output), text, sizeof(text));
	REQUIRE(pclose(output) == 0);
	REQUIRE(std::string(text) == "a_word_of_many_letters 1\nb 1\n"
				     "a_word_of_many_letters 1\nb 2\n");
}

} // namespace

int main(int argc, char **argv)
try {
	if (argc == 2 && !strcmp(argv[1], "build"))
		build(open_heap());
	else if (argc == 2 && !strcmp(argv[1], "change"))
		change(open_heap());
	else
		run_cases({
			CASE(containers_pass_between_separate_processes),
			CASE(a_resource_allocates_in_the_heap_until_it_is_full),
			CASE(the_example_counts_words_across_runs),
		});
} catch (const std::exception &error) {
	ksft_exit_fail_msg("%s\n", error.what());
}

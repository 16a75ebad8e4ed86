// SPDX-License-Identifier: MIT
/* Standard containers in a pool and in a region, and a typed pool. */
#include <kspan.hpp>

#include <iostream>
#include <list>
#include <string>
#include <vector>

struct employee {
	std::string name;
	int age;
};

int main()
try {
	kspan::pool nodes(32);
	std::list<int, kspan::pool_allocator<int>> list({ 1, 2, 3 },
							nodes.get());

	static char memory[KSPAN_REGION_MIN];
	kspan::region_resource region(
		kspan_region_create(memory, sizeof(memory), 0));
	std::pmr::vector<std::pmr::string> words(&region);

	words.emplace_back("a string that lies in the region");

	kspan::object_pool<employee> staff;
	auto first = staff.make_unique("Ada", 36);

	std::cout << list.size() << ", " << words[0] << ", " << first->name
		  << '\n';
} catch (const std::exception &error) {
	std::cerr << error.what() << '\n';
	return 1;
}

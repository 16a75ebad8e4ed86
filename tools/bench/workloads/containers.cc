// SPDX-License-Identifier: MIT
// new and sized delete, as the standard containers call them.
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" {
#include "tools/bench/workloads/workload.h"
}

// An index of records is built, copied and destroyed.
static size_t containers(struct worker *worker)
{
	std::unordered_map<size_t, std::vector<size_t>> groups;
	std::list<std::shared_ptr<std::string>> queue;
	std::map<size_t, std::string> names;
	size_t count = worker->size, letters = 0;

	for (size_t i = 0; i < count; i++) {
		std::string name(random_size(&worker->random, 16, 256), 'x');

		letters += name.size();
		queue.push_back(std::make_shared<std::string>(name));
		names.emplace_hint(names.end(), i, std::move(name));
		groups[i / 8].push_back(i);
		if (queue.size() > count / 4)
			queue.pop_front();
	}
	for (const auto &[key, name] : decltype(names)(names)) {
		verify(name.back() == 'x' && groups[key / 8][key % 8] == key);
		letters -= name.size();
	}
	verify(!letters);
	return count;
}

static const struct workload cxx_workloads[] = {
	{ "containers", containers, { 1000, 10000 }, { 1, 2, 8 }, false, 512,
	  nullptr, nullptr },
	{}
};

const struct workload *const families[] = { cxx_workloads, nullptr };

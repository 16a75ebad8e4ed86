// SPDX-License-Identifier: MIT
/*
 * Pools and regions against Boost and std::pmr. Each row runs one loop over
 * every contender in turn, several times, and keeps each one's best time.
 */
#include <boost/interprocess/managed_external_buffer.hpp>
#include <boost/interprocess/sync/mutex_family.hpp>
#include <boost/pool/pool.hpp>
#include <kspan.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <future>
#include <thread>
#include <vector>

extern "C" {
#include "tools/bench/util.h"
}

namespace {

namespace ipc = boost::interprocess;

constexpr size_t OBJECT_SIZE = 64;
constexpr size_t REGION_SIZE = 512 * MIB;
constexpr size_t SCRIPT_STEPS = 1 << 16;
constexpr int REPEATS = 7;

void *region_memory;

/* Each contender is one pointer, which the loops keep in a register. */
template <unsigned int Flags> struct our_pool {
	kspan_pool *pool = kspan_pool_create(OBJECT_SIZE, 0, Flags);

	void *take(size_t) { return kspan_pool_alloc(pool); }
	void give(void *object) { kspan_pool_free(pool, object); }
	void end() { kspan_pool_destroy(pool); }
};

struct boost_pool {
	boost::pool<> *pool = new boost::pool<>(OBJECT_SIZE);

	void *take(size_t) { return pool->malloc(); }
	void give(void *object) { pool->free(object); }
	void end() { delete pool; }
};

template <class Resource> struct pmr_pool {
	Resource *pool = new Resource;

	void *take(size_t) { return pool->allocate(OBJECT_SIZE); }
	void give(void *object) { pool->deallocate(object, OBJECT_SIZE); }
	void end() { delete pool; }
};

template <unsigned int Flags> struct our_region {
	kspan_region *region =
		kspan_region_create(region_memory, REGION_SIZE, Flags);

	void *take(size_t size) { return kspan_region_alloc(region, size); }
	void give(void *block) { kspan_region_free(region, block); }
	void end() { kspan_region_close(region); }
};

template <class Buffer> struct boost_region {
	Buffer *buffer =
		new Buffer(ipc::create_only, region_memory, REGION_SIZE);

	void *take(size_t size) { return buffer->allocate(size); }
	void give(void *block) { buffer->deallocate(block); }
	void end() { delete buffer; }
};

using locked_external_buffer = ipc::basic_managed_external_buffer<
	char, ipc::rbtree_best_fit<ipc::mutex_family>, ipc::iset_index>;

struct workload {
	const char *name;
	bool rounds;	/* allocate all, free all; or replace at random */
	size_t live;
	size_t min, max;
	size_t pairs;
	bool two_threads = false;
};

struct step {
	uint32_t slot, size;
};

/* Drawn beforehand, so that the loop times nothing but the allocator. */
std::vector<step> make_script(const workload &work)
{
	std::vector<step> script(SCRIPT_STEPS);
	uint64_t seed = 1;

	for (step &next : script) {
		next.slot = random_below(&seed, work.live);
		next.size = work.min +
			    random_below(&seed, work.max - work.min + 1);
	}
	return script;
}

/* The block gets written to, and the compiler must assume that it is read. */
template <class Heap> void *take(Heap heap, size_t size)
{
	void *block = heap.take(size);

	*static_cast<char *>(block) = 1;
	asm volatile("" : : "r"(block) : "memory");
	return block;
}

template <class Heap>
[[gnu::noinline]] void run_rounds(Heap heap, void **slots, const step *script,
				  size_t live, size_t pairs)
{
	for (size_t done = 0; done < pairs; done += live) {
		for (size_t i = 0; i < live; i++)
			slots[i] = take(heap, script[i % SCRIPT_STEPS].size);
		for (size_t i = 0; i < live; i++)
			heap.give(slots[i]);
	}
}

template <class Heap>
[[gnu::noinline]] void run_replace(Heap heap, void **slots, const step *script,
				   size_t pairs)
{
	for (size_t i = 0; i < pairs; i++) {
		const step &next = script[i % SCRIPT_STEPS];

		heap.give(slots[next.slot]);
		asm volatile("" : : : "memory");
		slots[next.slot] = take(heap, next.size);
	}
}

/* Nanoseconds for an allocation and a free, in the second of two laps. */
template <class Heap> double run(Heap heap, const workload &work)
{
	std::vector<step> script = make_script(work);
	std::vector<void *> slots(work.live);
	uint64_t start = 0;

	for (size_t i = 0; i < work.live && !work.rounds; i++)
		slots[i] = take(heap, script[i % SCRIPT_STEPS].size);
	for (int lap = 0; lap < 2; lap++) {
		start = now_ns();
		if (work.rounds)
			run_rounds(heap, slots.data(), script.data(), work.live,
				   work.pairs);
		else
			run_replace(heap, slots.data(), script.data(),
				    work.pairs);
	}
	return double(now_ns() - start) / work.pairs;
}

template <class Heap> double measure(const workload &work)
{
	std::future<double> other;
	Heap heap;
	double ns;

	if (work.two_threads)
		other = std::async(std::launch::async, run<Heap>, heap, work);
	ns = run(heap, work);
	if (work.two_threads)
		ns = std::max(ns, other.get());
	heap.end();
	return ns;
}

struct contender {
	const char *name;
	double (*measure)(const workload &work);
};

void print_row(const workload &work, const std::vector<contender> &contenders)
{
	std::vector<double> best(contenders.size(), HUGE_VAL);

	for (int repeat = 0; repeat < REPEATS; repeat++)
		for (size_t i = 0; i < contenders.size(); i++)
			best[i] = std::min(best[i],
					   contenders[i].measure(work));
	printf("| %s | %.2f |", work.name, best[0]);
	for (size_t i = 1; i < best.size(); i++)
		printf(" %.2f (%.2fx) |", best[i], best[i] / best[0]);
	printf("\n");
	fflush(stdout);
}

void print_table(const char *title, const std::vector<workload> &workloads,
		 const std::vector<contender> &contenders)
{
	printf("\n| %s, ns a pair |", title);
	for (const contender &each : contenders)
		printf(" %s |", each.name);
	printf("\n|---|");
	for (size_t i = 0; i < contenders.size(); i++)
		printf("---|");
	printf("\n");
	for (const workload &work : workloads)
		print_row(work, contenders);
}

const std::vector<workload> pool_work = {
	{ "replace among 1,000", false, 1000, 64, 64, 500000 },
	{ "rounds of 1,000", true, 1000, 64, 64, 500000 },
	{ "rounds of 100,000", true, 100000, 64, 64, 500000 },
};

const std::vector<workload> locked_pool_work = {
	pool_work[0], pool_work[1], pool_work[2],
	{ "two threads, replace", false, 1000, 64, 64, 500000, true },
	{ "two threads, rounds of 1,000", true, 1000, 64, 64, 500000, true },
	{ "two threads, of 100,000", true, 100000, 64, 64, 500000, true },
};

const std::vector<workload> region_work = {
	{ "16 B to 1 KiB, replace among 1,000", false, 1000, 16, KIB, 100000 },
	{ "16 B to 1 KiB, among 10,000", false, 10000, 16, KIB, 100000 },
	{ "16 B to 1 KiB, rounds of 1,000", true, 1000, 16, KIB, 100000 },
	{ "64 B, rounds of 1,000", true, 1000, 64, 64, 100000 },
	{ "4 to 64 KiB, replace among 1,000", false, 1000, 4 * KIB, 64 * KIB,
	  100000 },
};

} // namespace

int main()
{
	constexpr unsigned int UNLOCKED = KSPAN_REGION_UNLOCKED;

	/* Locks are skipped in a process that has never had a second thread. */
	std::thread([] {}).join();
	region_memory = map_private(REGION_SIZE);
	print_table("Unlocked pool, 64 B", pool_work, {
		{ "kspan", measure<our_pool<KSPAN_POOL_UNLOCKED>> },
		{ "boost::pool", measure<boost_pool> },
		{ "unsynchronized_pool_resource",
		  measure<pmr_pool<std::pmr::unsynchronized_pool_resource>> },
	});
	print_table("Locked pool, 64 B", locked_pool_work, {
		{ "kspan", measure<our_pool<0>> },
		{ "synchronized_pool_resource",
		  measure<pmr_pool<std::pmr::synchronized_pool_resource>> },
	});
	print_table("Unlocked region", region_work, {
		{ "kspan", measure<our_region<UNLOCKED>> },
		{ "managed_external_buffer",
		  measure<boost_region<ipc::managed_external_buffer>> },
	});
	print_table("Unlocked buddy region", region_work, {
		{ "kspan", measure<our_region<UNLOCKED | KSPAN_REGION_BUDDY>> },
		{ "managed_external_buffer",
		  measure<boost_region<ipc::managed_external_buffer>> },
	});
	print_table("Locked region", region_work, {
		{ "kspan", measure<our_region<0>> },
		{ "the same Boost, with its mutex",
		  measure<boost_region<locked_external_buffer>> },
	});
}

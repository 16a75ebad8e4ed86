// SPDX-License-Identifier: MIT
/* Counts its arguments in a std::map that all runs of it share. */
#include <kspan.hpp>

#include <err.h>
#include <pthread.h>

#include <cstdio>
#include <map>
#include <string>

using word = std::basic_string<char, std::char_traits<char>,
			       kspan::shared_allocator<char>>;

struct tally {
	pthread_mutex_t lock;
	std::map<word, int, std::less<>,
		 kspan::shared_allocator<std::pair<const word, int>>> counts;

	explicit tally(kspan_shared *heap) : counts(heap)
	{
		pthread_mutexattr_t attr;

		pthread_mutexattr_init(&attr);
		pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
		pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
		pthread_mutex_init(&lock, &attr);
	}
};

/* Of several first runs at once, one gets to store its tally. */
static tally *find_tally(kspan_shared *heap)
{
	kspan::shared_source source(heap);

	if (!kspan_shared_root(heap, "tally")) {
		tally *mine = kspan::create<tally>(source, heap);

		if (kspan_shared_swap_root(heap, "tally", nullptr, mine))
			kspan::destroy(source, mine);
	}
	return static_cast<tally *>(kspan_shared_root(heap, "tally"));
}

int main(int argc, char **argv)
try {
	if (argc < 2)
		errx(2, "usage: shared_words /HEAP [WORD...]");

	kspan_shared *heap =
		kspan_shared_open(argv[1], O_RDWR | O_CREAT, 0600, 64 << 20);
	tally *words = heap ? find_tally(heap) : nullptr;

	if (!words)
		err(1, "%s", argv[1]);
	if (pthread_mutex_lock(&words->lock))
		errx(1, "a process died while it was changing the map");
	for (int i = 2; i < argc; i++)
		words->counts[word(argv[i], heap)]++;
	for (const auto &[text, count] : words->counts)
		printf("%s %d\n", text.c_str(), count);
	pthread_mutex_unlock(&words->lock);
} catch (const std::exception &error) {
	errx(1, "%s", error.what());
}

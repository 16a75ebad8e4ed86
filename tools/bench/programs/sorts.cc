// SPDX-License-Identifier: MIT
// Work for the optimiser: COPIES different instances of a merge sort. There
// are no headers, whose parsing would take the same time at every size.
#ifndef COPIES
#define COPIES 2
#endif

template <int N> struct record {
	long key, payload[N % 4 + 1];
};

template <typename T> void merge_sort(T *items, T *spare, int count)
{
	int half = count / 2, left = 0, right = half, out = 0;

	if (count < 2)
		return;
	merge_sort(items, spare, half);
	merge_sort(items + half, spare, count - half);
	while (left < half && right < count)
		spare[out++] = items[items[left].key <= items[right].key ?
				     left++ : right++];
	while (left < half)
		spare[out++] = items[left++];
	while (out--)
		items[out] = spare[out];
}

template <int N> void sort_all(void **arrays, int count)
{
	merge_sort(static_cast<record<N> *>(arrays[N]),
		   static_cast<record<N> *>(arrays[0]), count + N);
	if constexpr (N > 1)
		sort_all<N - 1>(arrays, count);
}

template void sort_all<COPIES>(void **, int);

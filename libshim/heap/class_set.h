/* SPDX-License-Identifier: MIT */
/*
 * The classes of a shard that may have something to give up, so that nobody has
 * to look at them all. A class's bit changes under its lock; reads take none.
 */
#ifndef LIBSHIM_HEAP_CLASS_SET_H
#define LIBSHIM_HEAP_CLASS_SET_H

#include "kmod/pagecache/env.h"
#include "libshim/base/size_class.h"

/* All zero is empty. */
struct class_set {
	u64 words[DIV_ROUND_UP(NR_CLASSES, 64)];
	unsigned int turn;
};

static inline bool class_set_has(const struct class_set *set,
				 unsigned int class)
{
	return READ_ONCE(set->words[class / 64]) & BIT(class % 64);
}

static inline void class_set_add(struct class_set *set, unsigned int class)
{
	if (unlikely(!class_set_has(set, class)))
		__atomic_fetch_or(&set->words[class / 64], BIT(class % 64),
				  __ATOMIC_RELAXED);
}

static inline void class_set_remove(struct class_set *set, unsigned int class)
{
	__atomic_fetch_and(&set->words[class / 64], ~BIT(class % 64),
			   __ATOMIC_RELAXED);
}

/* The first member above @class, or zero. */
static inline unsigned int class_set_after(const struct class_set *set,
					   unsigned int class)
{
	for (class++; class < NR_CLASSES; class = round_up(class + 1, 64)) {
		u64 rest = READ_ONCE(set->words[class / 64]) >> (class % 64);

		if (rest)
			return class + __ffs(rest);
	}
	return 0;
}

#define for_each_class_in(class, set) \
	for (unsigned int (class) = 0; \
	     ((class) = class_set_after(set, class));)

/* Each member in turn, or zero if there is none. */
static inline unsigned int class_set_rotate(struct class_set *set)
{
	unsigned int class = class_set_after(set, READ_ONCE(set->turn)) ?:
			     class_set_after(set, 0);

	WRITE_ONCE(set->turn, class);
	return class;
}

#endif /* LIBSHIM_HEAP_CLASS_SET_H */

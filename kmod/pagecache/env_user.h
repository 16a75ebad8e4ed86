/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The few kernel idioms that kspan also uses in a process. */
#ifndef KSPAN_PAGECACHE_ENV_USER_H
#define KSPAN_PAGECACHE_ENV_USER_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

#define BITS_PER_LONG		64
#define BIT(n)			(1UL << (n))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))

/* @unit is a power of two. */
#define round_down(n, unit)	((n) & ~((__typeof__(n))(unit) - 1))
#define round_up(n, unit)	round_down((n) + (unit) - 1, unit)

#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define noinline		__attribute__((__noinline__))
#define __aligned(n)		__attribute__((__aligned__(n)))

#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELAXED)

#define container_of(ptr, type, member) \
	((type *)((char *)(ptr) - offsetof(type, member)))

/* Sizes, counts and addresses are all unsigned long here. */
static inline unsigned long min(unsigned long a, unsigned long b)
{
	return a < b ? a : b;
}

static inline unsigned long max(unsigned long a, unsigned long b)
{
	return a > b ? a : b;
}

static inline unsigned long clamp(unsigned long n, unsigned long least,
				  unsigned long most)
{
	return min(max(n, least), most);
}

static inline unsigned long __ffs(unsigned long word)
{
	return __builtin_ctzl(word);
}

static inline unsigned long __fls(unsigned long word)
{
	return BITS_PER_LONG - 1 - __builtin_clzl(word);
}

/* Inline, for the builtin is a call unless the CPU is known to have one. */
static inline unsigned long hweight64(u64 word)
{
	word -= word >> 1 & ~0ULL / 3;
	word = (word & ~0ULL / 5) + (word >> 2 & ~0ULL / 5);
	return ((word + (word >> 4)) & ~0ULL / 17) * (~0ULL / 255) >> 56;
}

/* The first set bit from @from on, or @bits. Others may change @map meanwhile. */
static inline unsigned long find_next_bit(const unsigned long *map,
					  unsigned long bits, unsigned long from)
{
	for (; from < bits; from = round_up(from + 1, BITS_PER_LONG)) {
		unsigned long ahead = READ_ONCE(map[from / BITS_PER_LONG]) >>
				      from % BITS_PER_LONG;

		if (ahead)
			return min(from + __ffs(ahead), bits);
	}
	return bits;
}

/* Always served by the vDSO, so no seccomp filter sees it. */
static inline u64 coarse_clock_ms(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

struct list_head {
	struct list_head *next, *prev;
};

#define list_last_entry(head, type, member) \
	container_of((head)->prev, type, member)

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	*head = (struct list_head){ head, head };
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void list_add(struct list_head *item, struct list_head *after)
{
	*item = (struct list_head){ .next = after->next, .prev = after };
	item->next->prev = item;
	after->next = item;
}

static inline void list_del(struct list_head *item)
{
	item->prev->next = item->next;
	item->next->prev = item->prev;
}

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

static inline void hlist_add_head(struct hlist_node *item,
				  struct hlist_head *head)
{
	*item = (struct hlist_node){ head->first, &head->first };
	if (item->next)
		item->next->pprev = &item->next;
	head->first = item;
}

static inline void hlist_del(struct hlist_node *item)
{
	if (item->next)
		item->next->pprev = item->pprev;
	*item->pprev = item->next;
}

#endif /* KSPAN_PAGECACHE_ENV_USER_H */

// SPDX-License-Identifier: MIT
#include "libshim/base/meta.h"
#include "libshim/base/pagemap.h"

#define EACH_BYTE(value) ((value) * 0x0101010101010101ULL)

struct pagemap pagemap __sparse;

/* Guards the making of tables, and the opening and closing of rows. */
static struct lock growth_lock;
static struct page_leaf *newest_leaf;

static bool make_twig(unsigned long page)
{
	struct page_leaf *leaf = page_leaf(pages_to_bytes(page));
	unsigned long **twig;

	if (leaf == &pagemap.foreign) {
		leaf = meta_alloc(sizeof(*leaf));
		if (!leaf)
			return false;
		leaf->older = newest_leaf;
		newest_leaf = leaf;
		WRITE_ONCE(pagemap.root[page / LEAF_PAGES],
			   (char *)leaf - (char *)&pagemap.foreign);
	}

	twig = &leaf->twigs[page % LEAF_PAGES / TWIG_PAGES];
	if (!*twig)
		*twig = meta_alloc_pages(TWIG_PAGES * sizeof(**twig));
	return *twig;
}

#define huge_of(page) \
	(&page_leaf(pages_to_bytes(page))->huge[(page) % LEAF_PAGES / HUGE_PAGES])

static void mark_unused(unsigned long first, unsigned long end)
{
	for (unsigned long stop; first < end; first = stop) {
		stop = min(end, round_up(first + 1, HUGE_PAGES));
		if (stop - first == HUGE_PAGES)
			WRITE_ONCE(huge_of(first)->covered, true);
		if (stop - first < HUGE_PAGES ||
		    READ_ONCE(huge_of(first)->had_span))
			pagemap_set_class(first, stop, CLASS_NONE);
	}
}

bool pagemap_make_tables(unsigned long first, unsigned long end)
{
	unsigned long page = round_down(first, TWIG_PAGES);

	lock_acquire(&growth_lock);
	while (page < end && make_twig(page))
		page += TWIG_PAGES;
	lock_release(&growth_lock);
	return page >= end;
}

bool pagemap_cover(unsigned long first, unsigned long end)
{
	if (!pagemap_make_tables(first, end))
		return false;
	mark_unused(first, end);
	return true;
}

bool pagemap_reserve(unsigned long pages)
{
	unsigned long leaves = pages / LEAF_PAGES + 2;
	unsigned long twigs = pages / TWIG_PAGES + 3;
	size_t twig = max(TWIG_PAGES * sizeof(unsigned long), os_page_size());

	return meta_reserve(leaves * (sizeof(struct page_leaf) + os_page_size()) +
			    twigs * twig);
}

unsigned int page_class_peek(unsigned long page)
{
	unsigned long distance = READ_ONCE(pagemap.root[page / LEAF_PAGES]);
	struct page_leaf *leaf = (void *)((unsigned long)&pagemap.foreign +
					  distance);

	page %= LEAF_PAGES;
	return READ_ONCE(leaf->classes[page]) ?:
	       READ_ONCE(leaf->huge[page / HUGE_PAGES].covered) ? CLASS_NONE :
								  CLASS_FOREIGN;
}

/* A memset() that page_class_peek() may run into. */
static void fill_classes(u8 *at, const u8 *end, u8 class)
{
	while (at < end) {
		if ((unsigned long)at % sizeof(u64) || at + sizeof(u64) > end) {
			WRITE_ONCE(*at++, class);
		} else {
			WRITE_ONCE(*(u64 *)at, EACH_BYTE(class));
			at += sizeof(u64);
		}
	}
}

void pagemap_fill_classes(unsigned long first, unsigned long end,
			  unsigned int class)
{
	/* A span is shorter than a huge page. */
	if (class >= FIRST_CLASS) {
		WRITE_ONCE(huge_of(first)->had_span, true);
		WRITE_ONCE(huge_of(end - 1)->had_span, true);
	}
	while (first < end) {
		unsigned long stop = min(end, round_up(first + 1, LEAF_PAGES));
		struct page_leaf *leaf = page_leaf(pages_to_bytes(first));
		u8 *at = &leaf->classes[first % LEAF_PAGES];

		fill_classes(at, at + (stop - first), class);
		first = stop;
	}
}

/* A page of a table that is only read takes no memory. */
static void clear_if_set(u8 *at, const u8 *end)
{
	if (at < end && (*at || memcmp(at, at + 1, end - at - 1)))
		fill_classes(at, end, 0);
}

static void wipe(u8 *at, u8 *end)
{
	u8 *from = (u8 *)round_up((unsigned long)at, os_page_size());
	u8 *to = (u8 *)round_down((unsigned long)end, os_page_size());

	if (from < to && os_advise(from, to - from, MADV_DONTNEED)) {
		clear_if_set(at, from);
		at = to;
	}
	clear_if_set(at, end);
}

/* Neighbours stay ours. Their holders may be setting their classes. */
static void uncover(struct page_leaf *leaf, size_t huge, unsigned long first,
		    unsigned long end)
{
	for (size_t i = huge * HUGE_PAGES; i < (huge + 1) * HUGE_PAGES; i++) {
		u8 zero = 0;

		if (i < first || i >= end)
			__atomic_compare_exchange_n(&leaf->classes[i], &zero,
						    CLASS_NONE, false,
						    __ATOMIC_RELAXED,
						    __ATOMIC_RELAXED);
	}
	WRITE_ONCE(leaf->huge[huge].covered, false);
}

static void forget_in_leaf(struct page_leaf *leaf, unsigned long first,
			   unsigned long end)
{
	for (size_t i = first / HUGE_PAGES; i * HUGE_PAGES < end; i++)
		if (leaf->huge[i].covered)
			uncover(leaf, i, first, end);
	wipe(&leaf->classes[first], &leaf->classes[end]);
	while (first < end) {
		unsigned long stop = min(end, round_up(first + 1, TWIG_PAGES));
		unsigned long *twig = leaf->twigs[first / TWIG_PAGES];

		if (twig)
			wipe((u8 *)&twig[first % TWIG_PAGES],
			     (u8 *)&twig[first % TWIG_PAGES + stop - first]);
		first = stop;
	}
}

void pagemap_forget(unsigned long first, unsigned long end)
{
	lock_acquire(&growth_lock);
	while (first < end) {
		unsigned long stop = min(end, round_up(first + 1, LEAF_PAGES));
		struct page_leaf *leaf = page_leaf(pages_to_bytes(first));

		if (leaf != &pagemap.foreign)
			forget_in_leaf(leaf, first % LEAF_PAGES,
				       first % LEAF_PAGES + stop - first);
		first = stop;
	}
	lock_release(&growth_lock);
}

void pagemap_set_entries(unsigned long first, unsigned long end,
			 unsigned long entry)
{
	while (first < end) {
		unsigned long stop = min(end, round_up(first + 1, TWIG_PAGES));

		for (unsigned long *to = page_entry(first); first < stop;
		     first++, to++)
			WRITE_ONCE(*to, entry);
	}
}

void pagemap_open_row(unsigned long page)
{
	struct page_leaf *leaf = page_leaf(pages_to_bytes(page));

	lock_acquire(&growth_lock);
	WRITE_ONCE(leaf->open[page % LEAF_PAGES / ROW_PAGES], true);
	lock_release(&growth_lock);
}

static bool any_block(struct page_leaf *leaf, size_t first, size_t end)
{
	u64 *words = (u64 *)leaf->classes;

	for (size_t i = first / sizeof(u64); i < end / sizeof(u64); i++)
		if (READ_ONCE(words[i]) & ~EACH_BYTE(CLASS_NONE))
			return true;
	return false;
}

static void set_rows_open(struct page_leaf *leaf, size_t first, size_t end,
			  bool open)
{
	for (; first < end; first += ROW_PAGES)
		WRITE_ONCE(leaf->open[first / ROW_PAGES], open);
}

/* The entries of pages @first to @end of @leaf fill one of the kernel's. */
static void sweep_rows(struct page_leaf *leaf, size_t first, size_t end)
{
	if (!memchr(&leaf->open[first / ROW_PAGES], true,
		    (end - first) / ROW_PAGES) || any_block(leaf, first, end))
		return;

	set_rows_open(leaf, first, end, false);
	__sync_synchronize();
	if (any_block(leaf, first, end))
		set_rows_open(leaf, first, end, true);
	else
		os_advise(&leaf->twigs[first / TWIG_PAGES][first % TWIG_PAGES],
			  os_page_size(), MADV_DONTNEED);
}

void pagemap_sweep(void)
{
	size_t step = os_page_size() / sizeof(unsigned long);

	if (step > TWIG_PAGES)
		return;
	lock_acquire(&growth_lock);
	for (struct page_leaf *leaf = newest_leaf; leaf; leaf = leaf->older)
		for (size_t first = 0; first < LEAF_PAGES; first += step)
			sweep_rows(leaf, first, first + step);
	lock_release(&growth_lock);
}

void pagemap_each_lock(lock_visitor *visit)
{
	visit(&growth_lock);
}

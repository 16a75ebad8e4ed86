/* SPDX-License-Identifier: MIT */
/*
 * What libshim knows of each page: a class byte, which is all that free()
 * reads, and an entry, which the slow paths read. Only a page's holder writes
 * them, and tables are never freed, so reading takes no lock.
 */
#ifndef LIBSHIM_BASE_PAGEMAP_H
#define LIBSHIM_BASE_PAGEMAP_H

#include "libshim/base/lock.h"
#include "libshim/base/os.h"
#include "libshim/base/size_class.h"

/* mmap() goes no higher unless it is asked to. */
#define ADDRESS_BITS	48

/* A leaf covers 4 GiB, so a 32-bit move is all the masking an address needs. */
#define LEAF_SHIFT	32
#define LEAF_PAGES	BIT(LEAF_SHIFT - KSPAN_PAGE_SHIFT)
#define NR_LEAVES	BIT(ADDRESS_BITS - LEAF_SHIFT)
#define TWIG_PAGES	4096UL

/* The entries of this many pages fill the smallest of the kernel's. */
#define ROW_PAGES	512UL

/*
 * A long block would need a byte for each page to say CLASS_NONE. So in a huge
 * page that is @covered, which is to say all ours, a zero byte means that too.
 */
struct page_leaf {
	unsigned long *twigs[LEAF_PAGES / TWIG_PAGES];	/* of entries */
	struct page_leaf *older;
	bool open[LEAF_PAGES / ROW_PAGES];	/* the row may be written */
	u8 classes[LEAF_PAGES] __aligned(CACHE_LINE);
	struct {
		bool covered;
		bool had_span;	/* so that its bytes may be stale */
	} huge[LEAF_PAGES / HUGE_PAGES];
};

/*
 * The root holds each leaf's distance from @foreign, which stays all zero. An
 * address that has no leaf thus reads as CLASS_FOREIGN without a test.
 * @foreign comes first, so that free() needs one base address for both.
 */
struct pagemap {
	struct page_leaf foreign;
	unsigned long root[NR_LEAVES];
};

#pragma GCC visibility push(hidden)
extern struct pagemap pagemap;
#pragma GCC visibility pop

/* Ignores the bits above ADDRESS_BITS, so that no value reads past the root. */
static inline struct page_leaf *page_leaf(unsigned long addr)
{
	return (void *)((unsigned long)&pagemap.foreign +
			pagemap.root[(addr >> LEAF_SHIFT) % NR_LEAVES]);
}

static inline unsigned int page_class(const void *ptr)
{
	unsigned long addr = (unsigned long)ptr;

	return page_leaf(addr)->classes[(u32)addr >> KSPAN_PAGE_SHIFT];
}

/* The same for a page that may be changing, and exact for CLASS_NONE. */
unsigned int page_class_peek(unsigned long page);

/* The page must be covered. */
static inline unsigned long *page_entry(unsigned long page)
{
	struct page_leaf *leaf = page_leaf(pages_to_bytes(page));

	return &leaf->twigs[page % LEAF_PAGES / TWIG_PAGES][page % TWIG_PAGES];
}

bool pagemap_make_tables(unsigned long first, unsigned long end);

/* Makes tables for a run that we now hold, and marks it CLASS_NONE. */
bool pagemap_cover(unsigned long first, unsigned long end);

/* Marks a run that we are about to unmap CLASS_FOREIGN, and frees its rows. */
void pagemap_forget(unsigned long first, unsigned long end);

/* Makes room for the tables of a run that may lie anywhere. */
bool pagemap_reserve(unsigned long pages);

void pagemap_fill_classes(unsigned long first, unsigned long end,
			  unsigned int class);

static inline void pagemap_set_class(unsigned long first, unsigned long end,
				     unsigned int class)
{
	struct page_leaf *leaf = page_leaf(pages_to_bytes(first));

	if (class < FIRST_CLASS && end - first == 1)
		WRITE_ONCE(leaf->classes[first % LEAF_PAGES], class);
	else
		pagemap_fill_classes(first, end, class);
}

void pagemap_open_row(unsigned long page);

/*
 * An entry lasts only while its page has a class above CLASS_NONE. Between
 * giving it one and writing the entry, call this. The fence pairs with that of
 * pagemap_sweep(): either it sees the class, or this sees the row closed.
 */
static inline void pagemap_keep_entry(unsigned long page)
{
	struct page_leaf *leaf = page_leaf(pages_to_bytes(page));

	if (!__libc_single_threaded)
		__sync_synchronize();
	if (unlikely(!READ_ONCE(leaf->open[page % LEAF_PAGES / ROW_PAGES])))
		pagemap_open_row(page);
}

/* Gives the kernel the rows of entries that are no longer needed. */
void pagemap_sweep(void);

void pagemap_set_entries(unsigned long first, unsigned long end,
			 unsigned long entry);

void pagemap_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_BASE_PAGEMAP_H */

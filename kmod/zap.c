// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's zap checks nothing, so all of madvise()'s care is taken here. */
#include <linux/hash.h>
#include <linux/migrate.h>
#include <linux/userfaultfd_k.h>

#include "kmod/compat.h"
#include "kmod/events.h"
#include "kmod/zap.h"

#define UNUSUAL_FLAGS	(VM_SHARED | VM_MAYSHARE | VM_SPECIAL | VM_HUGETLB | \
			 VM_GROWSDOWN | VM_GROWSUP | VM_SHADOW_STACK)

#define MAX_LOST_RACES	32

#define SPLITTING_BITS	10

/* Keeps us from racing ourselves for a page that a fork has shared. */
static DECLARE_BITMAP(splitting, BIT(SPLITTING_BITS));
static atomic_t lost_races;

bool vma_is_ordinary(struct vm_area_struct *vma)
{
	return vma && vma_is_anonymous(vma) && !vma->vm_file &&
	       vma->vm_flags & VM_READ && vma->vm_flags & VM_WRITE &&
	       !(vma->vm_flags & UNUSUAL_FLAGS) && !userfaultfd_armed(vma);
}

/*
 * The huge page at @address, if it is mapped only whole and is in nobody's
 * hands. It is not counted: a reference of ours would keep it from splitting.
 */
static struct page *idle_huge_page_at(struct mm_struct *mm,
				      unsigned long address)
{
	struct folio *folio;
	struct page *page;
	bool idle;

	if (get_user_pages_remote(mm, address, 1, FOLL_NOFAULT, &page,
				  NULL) != 1)
		return NULL;

	folio = page_folio(page);
	idle = folio_test_anon(folio) && folio_test_pmd_mappable(folio) &&
	       !folio_test_locked(folio) &&
	       folio_ref_count(folio) == folio_entire_mapcount(folio) + 1;
	folio_put(folio);
	return idle ? &folio->page : NULL;
}

/*
 * Part of a huge page is freed only when the page is split, which the kernel
 * puts off until memory is short. The one exported way to split it now is to
 * prepare a migration, here one that selects no page and so needs no end.
 *
 * migrate_vma_collect_pmd() leaks its reference if it finds the page locked.
 * So only idle pages are tried, and only until a few have stayed whole, as a
 * leaked one would: that bounds what a caller who races on purpose can leak.
 * Pages that are not split here are left to the kernel's deferred split.
 */
static void split_huge_page_at(struct vm_area_struct *vma,
			       unsigned long address)
{
	unsigned long source, destination;
	struct migrate_vma migration = {
		.vma = vma,
		.start = address,
		.end = address + PAGE_SIZE,
		.src = &source,
		.dst = &destination,
	};
	struct page *head;
	unsigned int bit;

	if (!IS_ENABLED(CONFIG_DEVICE_MIGRATION) ||
	    atomic_read(&lost_races) >= MAX_LOST_RACES)
		return;
	head = idle_huge_page_at(vma->vm_mm, address);
	bit = hash_ptr(head, SPLITTING_BITS);
	if (!head || test_and_set_bit_lock(bit, splitting))
		return;

	if (!migrate_vma_setup(&migration) && !PageHead(head))
		event_add(EVENT_SPLIT, 1);
	else if (atomic_inc_return(&lost_races) == MAX_LOST_RACES)
		pr_notice("kspan: no longer splitting huge pages\n");
	clear_bit_unlock(bit, splitting);
}

static void zap_in_vma(struct vm_area_struct *vma, unsigned long start,
		       unsigned long end)
{
	bool ragged_start = !IS_ALIGNED(start, PMD_SIZE);

	if (ragged_start)
		split_huge_page_at(vma, start);
	if (!IS_ALIGNED(end, PMD_SIZE) &&
	    (!ragged_start || round_up(start, PMD_SIZE) < end))
		split_huge_page_at(vma, end - PAGE_SIZE);
	zap_vma_pages_at(vma, start, end - start);
}

bool zap_range(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	mmap_assert_locked(mm);

	/* Caches of RDMA registrations learn of a drop only from madvise(). */
	if (!CAN_ZAP || atomic64_read(&mm->pinned_vm))
		return false;

	while (start < end) {
		struct vm_area_struct *vma = vma_lookup(mm, start);

		if (!vma_is_ordinary(vma) || vma->vm_flags & VM_LOCKED)
			return false;
		zap_in_vma(vma, start, min(end, vma->vm_end));
		start = vma->vm_end;
	}
	return true;
}

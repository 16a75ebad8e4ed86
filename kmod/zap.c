// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's zap checks nothing, so all of madvise()'s care is taken here. */
#include <linux/migrate.h>
#include <linux/userfaultfd_k.h>

#include "kmod/compat.h"
#include "kmod/events.h"
#include "kmod/zap.h"

#define UNUSUAL_FLAGS	(VM_SHARED | VM_MAYSHARE | VM_SPECIAL | VM_HUGETLB | \
			 VM_GROWSDOWN | VM_GROWSUP | VM_SHADOW_STACK)

#define MAX_LOST_RACES	32

/* Keeps us from racing ourselves for a page that a fork has shared. */
static DEFINE_MUTEX(split_lock);
static unsigned int lost_races;

enum huge_state {
	NOT_HUGE,
	HUGE_IDLE,	/* mapped only whole, and in nobody's hands */
	HUGE_BUSY,
};

bool vma_is_ordinary(struct vm_area_struct *vma)
{
	return vma && vma_is_anonymous(vma) && !vma->vm_file &&
	       (vma->vm_flags & (UNUSUAL_FLAGS | VM_WRITE)) == VM_WRITE &&
	       !userfaultfd_armed(vma);
}

static enum huge_state huge_state_at(struct mm_struct *mm,
				     unsigned long address)
{
	enum huge_state state;
	struct folio *folio;
	struct page *page;

	if (get_user_pages_remote(mm, address, 1, FOLL_NOFAULT, &page,
				  NULL) != 1)
		return NOT_HUGE;

	folio = page_folio(page);
	if (!folio_test_anon(folio) || !folio_test_pmd_mappable(folio))
		state = NOT_HUGE;
	else if (folio_test_locked(folio) ||
		 folio_ref_count(folio) != folio_entire_mapcount(folio) + 1)
		state = HUGE_BUSY;
	else
		state = HUGE_IDLE;
	folio_put(folio);
	return state;
}

/*
 * Part of a huge page is freed only when the page is split, which the kernel
 * puts off until memory is short. The one exported way to split it now is to
 * prepare a migration, here one that selects no page and so needs no end.
 *
 * migrate_vma_collect_pmd() leaks its reference if it finds the page locked.
 * So only idle pages are tried, and only until a few have turned busy under
 * our hands: that bounds what a caller who races on purpose can leak. Pages
 * that are not split here are left to the kernel's deferred split.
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
	enum huge_state state;

	if (!IS_ENABLED(CONFIG_DEVICE_MIGRATION) ||
	    huge_state_at(vma->vm_mm, address) == NOT_HUGE)
		return;

	mutex_lock(&split_lock);
	if (lost_races < MAX_LOST_RACES &&
	    huge_state_at(vma->vm_mm, address) == HUGE_IDLE &&
	    !migrate_vma_setup(&migration)) {
		state = huge_state_at(vma->vm_mm, address);
		if (state == NOT_HUGE)
			event_add(EVENT_SPLIT, 1);
		else if (state == HUGE_BUSY && ++lost_races == MAX_LOST_RACES)
			pr_notice("kspan: leaving huge pages for the kernel to split\n");
	}
	mutex_unlock(&split_lock);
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

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mmu_notifier.h>

#include "kmod/compat.h"
#include "kmod/heap/memcg_scope.h"
#include "kmod/reclaim/huge_copy.h"
#include "kmod/reclaim/zap.h"

/* 6.1 needs FOLL_FORCE where NUMA balancing has been. */
struct folio *huge_page_at(struct mm_struct *mm, unsigned long address)
{
	struct folio *folio;
	struct page *page;

	if (get_user_pages_remote(mm, address, 1, FOLL_NOFAULT | FOLL_FORCE,
				  &page, NULL) != 1)
		return NULL;

	folio = page_folio(page);
	if (folio_test_anon(folio) && folio_test_pmd_mappable(folio))
		return folio;
	folio_put(folio);
	return NULL;
}

/*
 * A copy would cut off whoever else holds the page, such as direct I/O. While
 * the entry is invalid nobody new can get hold of it, so the count is exact:
 * one for the mapping and one for us.
 */
static bool protect_pmd(struct vm_area_struct *vma, unsigned long address,
			pmd_t *pmd, struct folio *folio)
{
	pmd_t old = pmdp_establish(vma, address, pmd, pmd_mkinvalid(*pmd));
	bool alone;

	/* Pairs with fast GUP, which takes its count, then checks the entry. */
	smp_mb();
	alone = folio_ref_count(folio) == 2 &&
		(!PageAnonExclusive(&folio->page) ||
		 !folio_try_share_anon_rmap_pmd(folio, &folio->page));
	pmdp_establish(vma, address, pmd, alone ? pmd_wrprotect(old) : old);
	return alone;
}

struct folio *huge_protect(struct vm_area_struct *vma, unsigned long address)
{
	struct mm_struct *mm = vma->vm_mm;
	struct folio *folio;
	spinlock_t *lock;	/* of the page table */
	bool protected;
	pmd_t *pmd;

	mmap_assert_locked(mm);

	/* A device or a guest would go on writing through its own tables. */
	if (mm_has_notifiers(mm))
		return NULL;
	folio = huge_page_at(mm, address);
	if (!folio)
		return NULL;

	/* A page is mapped here, so the tables above it exist. */
	pmd = pmd_off(mm, address);
	lock = pmd_lock(mm, pmd);
	protected = pmd_trans_huge(*pmd) && pmd_pfn(*pmd) == folio_pfn(folio) &&
		    protect_pmd(vma, address & PMD_MASK, pmd, folio);
	spin_unlock(lock);

	if (protected)
		return folio;
	folio_put(folio);
	return NULL;
}

/*
 * A fault that finds no memory ends in an OOM kill, and takes no flags to say
 * otherwise. So get the page, for the owner's cgroup, in a way that can fail,
 * and leave it free for the fault.
 */
static bool make_room(struct vm_area_struct *vma, unsigned long address)
{
	struct memcg_scope scope = memcg_scope_enter(vma->vm_mm);
	struct folio *folio;

	folio = alloc_small_folio((GFP_HIGHUSER_MOVABLE | __GFP_ACCOUNT |
				   __GFP_NOWARN) & ~__GFP_DIRECT_RECLAIM,
				  vma, address);
	memcg_scope_leave(scope);
	/* Unlike a put, this leaves the charge cached on this CPU. */
	if (folio)
		__free_page(&folio->page);
	return folio;
}

static bool copy_page_out(struct vm_area_struct *vma, unsigned long address)
{
	struct folio *folio;
	unsigned int scope;

	if (!make_room(vma, address))
		return false;

	/* With no count of ours, 6.1 would reuse the last page, not copy it. */
	folio = huge_page_at(vma->vm_mm, address);
	if (!folio)
		return true;

	/* If another has taken the room, overdraw: the next call then fails. */
	scope = memalloc_noreclaim_save();
	handle_mm_fault(vma, address, FAULT_FLAG_WRITE | FAULT_FLAG_REMOTE |
			FAULT_FLAG_ALLOW_RETRY | FAULT_FLAG_RETRY_NOWAIT, NULL);
	memalloc_noreclaim_restore(scope);
	folio_put(folio);
	return true;
}

bool huge_copy_out(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	for (; start < end; start += PAGE_SIZE) {
		struct vm_area_struct *vma = vma_lookup(mm, start);

		if (!vma_is_droppable(vma) || !copy_page_out(vma, start))
			return false;
		cond_resched();
	}
	return true;
}

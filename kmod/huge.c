// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>

#include "kmod/compat.h"
#include "kmod/huge.h"

/* Returns it counted. FOLL_FORCE sees through NUMA balancing's protection. */
static struct folio *huge_page_at(struct mm_struct *mm, unsigned long address)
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
 * Copies are made without reclaim, which could end in an OOM kill just before
 * more than they take is freed. An owner who then holds on to the huge page
 * must not get far past its limit that way, nor into the machine's reserves.
 */
bool huge_may_copy(struct mm_struct *mm)
{
	return si_mem_available() >= PTRS_PER_PTE && !memcg_over_limit(mm);
}

void huge_copy_out(struct vm_area_struct *vma, unsigned long address)
{
	/* With no count of ours, the last page would be reused, not copied. */
	struct folio *folio = huge_page_at(vma->vm_mm, address);
	unsigned int scope;

	if (!folio)
		return;

	scope = memalloc_noreclaim_save();
	handle_mm_fault(vma, address, FAULT_FLAG_WRITE | FAULT_FLAG_REMOTE |
			FAULT_FLAG_ALLOW_RETRY | FAULT_FLAG_RETRY_NOWAIT, NULL);
	memalloc_noreclaim_restore(scope);
	folio_put(folio);
}

// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's zap checks nothing, so all of madvise()'s care is taken here. */
#include <linux/pkeys.h>
#include <linux/userfaultfd_k.h>

#include "kmod/compat.h"
#include "kmod/reclaim/huge_copy.h"
#include "kmod/reclaim/unmap.h"
#include "kmod/reclaim/zap.h"

#define UNUSUAL_FLAGS	(VM_SHARED | VM_MAYSHARE | VM_SPECIAL | VM_HUGETLB | \
			 VM_GROWSDOWN | VM_GROWSUP | VM_SHADOW_STACK | \
			 VM_LOCKED)

/* Bounds a search; a drop that meets an obstacle further on still stops. */
#define OBSTACLE_VMAS	16

static bool vma_needs_owner(struct vm_area_struct *vma)
{
	return userfaultfd_armed(vma) || vma_pkey(vma) ||
	       vma->vm_flags & VM_SEALED;
}

bool vma_is_droppable(struct vm_area_struct *vma)
{
	return vma && vma_is_anonymous(vma) && !vma->vm_file &&
	       vma->vm_flags & VM_READ && vma->vm_flags & VM_WRITE &&
	       !(vma->vm_flags & UNUSUAL_FLAGS) && !vma_needs_owner(vma);
}

unsigned long zap_obstacle(struct mm_struct *mm, unsigned long start,
			   unsigned long end)
{
	struct vm_area_struct *vma;

	for (int i = 0; i < OBSTACLE_VMAS && start < end; i++) {
		vma = find_vma_intersection(mm, start, end);
		if (!vma)
			break;
		if (vma_needs_owner(vma))
			return max(start, vma->vm_start);
		start = vma->vm_end;
	}
	return 0;
}

static bool range_is_droppable(struct mm_struct *mm, unsigned long start,
			       unsigned long end)
{
	for (unsigned int vmas = 0; start < end; vmas++) {
		struct vm_area_struct *vma = vma_lookup(mm, start);

		if (vmas == MAX_ZAP_VMAS || !vma_is_droppable(vma))
			return false;
		start = vma->vm_end;
	}
	return true;
}

/* For less than all that one PMD entry maps. */
static void zap_part(struct vm_area_struct *vma, unsigned long start,
		     unsigned long end, struct broken_pages *broken)
{
	struct folio *huge = NULL;

	if (broken && broken->count < MAX_BROKEN)
		huge = huge_protect(vma, start);

	/* Our count keeps a write from undoing the protection meanwhile. */
	unmap_pages(vma, start, end - start);
	if (huge) {
		folio_put(huge);
		broken->addresses[broken->count++] = start & PMD_MASK;
	}
}

bool zap_range(struct mm_struct *mm, unsigned long start, unsigned long end,
	       struct broken_pages *broken)
{
	mmap_assert_locked(mm);
	if (!range_is_droppable(mm, start, end))
		return false;

	for (unsigned long next; start < end; start = next) {
		struct vm_area_struct *vma = vma_lookup(mm, start);
		unsigned long limit = min(end, vma->vm_end);

		next = pmd_addr_end(start, limit);
		if (next - start < PMD_SIZE) {
			zap_part(vma, start, next, broken);
		} else {
			next = limit & PMD_MASK;
			unmap_pages(vma, start, next - start);
		}
	}
	return true;
}

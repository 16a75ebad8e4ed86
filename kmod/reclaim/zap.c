// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's zap checks nothing, so all of madvise()'s care is taken here. */
#include <linux/pkeys.h>
#include <linux/userfaultfd_k.h>

#include "kmod/compat.h"
#include "kmod/reclaim/huge_copy.h"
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

static enum zap_result zap_in_vma(struct vm_area_struct *vma,
				  unsigned long start, unsigned long size,
				  bool protect)
{
	struct folio *huge = NULL;

	if (protect && size < PMD_SIZE)
		huge = huge_protect(vma, start);

	/* Our count keeps a write from undoing the protection meanwhile. */
	zap_vma_pages_at(vma, start, size);
	if (!huge)
		return ZAP_DONE;
	folio_put(huge);
	return ZAP_BROKE_HUGE;
}

enum zap_result zap_range(struct mm_struct *mm, unsigned long start,
			  unsigned long end, bool protect)
{
	enum zap_result result = ZAP_DONE;
	struct vm_area_struct *vma;
	bool refused = false;

	mmap_assert_locked(mm);
	/* One locked page must not keep the rest of a long run resident. */
	while (start < end && (vma = find_vma_intersection(mm, start, end))) {
		refused |= start < vma->vm_start || !vma_is_droppable(vma);
		start = max(start, vma->vm_start);
		if (vma_is_droppable(vma))
			result = zap_in_vma(vma, start,
					    min(end, vma->vm_end) - start,
					    protect);
		start = vma->vm_end;
	}
	return refused || start < end ? ZAP_REFUSED : result;
}

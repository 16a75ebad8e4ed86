// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

#include "kmod/reclaim/unmap.h"

/*
 * Mainline exports the zap only as truncation uses it: for each VMA in a file's
 * tree, and with the anonymous pages in them if asked. It never looks at the
 * file. So it is shown a tree of one node. That is a copy of @vma, whose own
 * node is not ours to write; the zap only reads a VMA, and keeps no pointer.
 *
 * Nothing promises this, and nothing reports failure: hence the proof.
 */
static void unmap_as_if_truncated(struct vm_area_struct *vma,
				  unsigned long start, unsigned long size)
{
	pgoff_t first = vma->vm_pgoff + ((start - vma->vm_start) >> PAGE_SHIFT);
	struct address_space mapping = {};
	struct vm_area_struct copy = *vma;

	init_rwsem(&mapping.i_mmap_rwsem);
	copy.shared.rb_subtree_last = copy.vm_pgoff + vma_pages(&copy) - 1;
	rb_link_node(&copy.shared.rb, NULL, &mapping.i_mmap.rb_root.rb_node);
	rb_insert_color_cached(&copy.shared.rb, &mapping.i_mmap, true);
	unmap_mapping_pages(&mapping, first, size >> PAGE_SHIFT, true);
}

void unmap_pages(struct vm_area_struct *vma, unsigned long start,
		 unsigned long size)
{
	/* To unmap_mapping_pages(), no pages means all to the end. */
	if (WARN_ON_ONCE(!size || !PAGE_ALIGNED(start | size)))
		return;

	if (HAVE_ZAP_EXPORT)
		zap_vma_range(vma, start, size);
	else
		unmap_as_if_truncated(vma, start, size);
}

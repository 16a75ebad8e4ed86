// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mman.h>
#include <linux/uaccess.h>

#include "kmod/compat.h"
#include "kmod/reclaim/huge_copy.h"
#include "kmod/reclaim/scratch.h"
#include "kmod/reclaim/zap.h"

/* Room to align in, and margins, so that it merges with nothing of the loader's. */
#define RESERVED	(3 * PMD_SIZE)

/* A mark is its own address. Using it, as the owner would, also tests the TLB. */
static unsigned long __user *mark_at(unsigned long address)
{
	return (unsigned long __user *)address;
}

static bool __init write_marks(const struct scratch *scratch)
{
	for (unsigned long address = scratch->start;
	     address < scratch->start + SCRATCH_MARKED; address += PAGE_SIZE)
		if (put_user(address, mark_at(address)))
			return false;
	return true;
}

bool __init scratch_has_lost(const struct scratch *scratch, unsigned long from,
			     unsigned long to)
{
	for (unsigned long at = 0; at < SCRATCH_MARKED; at += PAGE_SIZE) {
		unsigned long address = scratch->start + at, mark;

		if (get_user(mark, mark_at(address)) ||
		    mark != (at >= from && at < to ? 0 : address))
			return false;
	}
	return true;
}

bool __init scratch_is_huge(const struct scratch *scratch)
{
	struct folio *folio = NULL;

	mmap_read_lock(scratch->mm);
	for (unsigned long at = 0; at < SCRATCH_MARKED && !folio; at += PAGE_SIZE)
		folio = huge_page_at(scratch->mm, scratch->start + at);
	mmap_read_unlock(scratch->mm);
	if (folio)
		folio_put(folio);
	return folio;
}

/* Fails if the loader has asked that all its memory be locked. */
static bool __init advise(const struct scratch *scratch, bool huge)
{
	struct vm_area_struct *vma;
	bool usable;

	mmap_write_lock(scratch->mm);
	vma = vma_lookup(scratch->mm, scratch->start);
	usable = vma_is_droppable(vma);
	if (usable)
		vm_flags_mod(vma, huge ? VM_HUGEPAGE : VM_NOHUGEPAGE, 0);
	mmap_write_unlock(scratch->mm);
	return usable;
}

bool __init scratch_map(struct scratch *scratch, bool huge)
{
	const unsigned long flags = MAP_PRIVATE | MAP_ANONYMOUS;

	scratch->mm = current->mm;
	scratch->reservation = vm_mmap(NULL, 0, RESERVED, PROT_NONE, flags, 0);
	if (IS_ERR_VALUE(scratch->reservation))
		return false;

	scratch->start = ALIGN(scratch->reservation + 1, PMD_SIZE);
	if (vm_mmap(NULL, scratch->start, PMD_SIZE, PROT_READ | PROT_WRITE,
		    flags | MAP_FIXED, 0) == scratch->start &&
	    advise(scratch, huge) && write_marks(scratch) &&
	    scratch_is_huge(scratch) == huge)
		return true;
	scratch_unmap(scratch);
	return false;
}

void __init scratch_unmap(struct scratch *scratch)
{
	vm_munmap(scratch->reservation, RESERVED);
}

// SPDX-License-Identifier: GPL-2.0-only
/* A doorbell's vm_private_data is its heap, or NULL if a fork lost that. */
#include <linux/fadvise.h>
#include <linux/uaccess.h>

#include "kmod/compat.h"
#include "kmod/doorbell.h"
#include "kmod/lru.h"
#include "kmod/reclaim.h"
#include "kmod/registry.h"
#include "kmod/request.h"

/* The child inherits the promise that its shelf is watched. */
static void watch_child(struct heap *parent, struct heap *child)
{
	/* On failure, the next tick or request tries again. */
	lru_follow(child, parent->mm, GFP_KERNEL);
	mutex_lock(&child->lock);
	reclaim_watch(child);
	heap_unlock(child);

	/* Both shelves are now copy-on-write, beyond the shrinker's reach. */
	if (CAN_ZAP && heap_resident(parent) >= 2 * KSPAN_BLOCK_PAGES) {
		reclaim_hurry(parent);
		reclaim_hurry(child);
	}
}

/* Called for the copy that fork() or mremap() makes of a doorbell. */
static void doorbell_open(struct vm_area_struct *vma)
{
	struct heap *original = vma->vm_private_data, *heap;

	if (!original)
		return;

	heap = registry_add_doorbell(vma->vm_mm, original);
	vma->vm_private_data = IS_ERR(heap) ? NULL : heap;
	if (!IS_ERR(heap) && heap != original)
		watch_child(original, heap);
}

static void doorbell_close(struct vm_area_struct *vma)
{
	if (vma->vm_private_data)
		registry_remove_doorbell(vma->vm_private_data);
}

static const struct vm_operations_struct doorbell_ops = {
	.open = doorbell_open,
	.close = doorbell_close,
};

static int set_mailbox(struct heap *heap, unsigned long mailbox)
{
	int err = 0;

	mutex_lock(&heap->lock);
	if (!heap->mailbox) {
		WRITE_ONCE(heap->served, 0);
		WRITE_ONCE(heap->mailbox, mailbox);
	} else if (heap->mailbox != mailbox) {
		err = -EBUSY;
	}
	mutex_unlock(&heap->lock);
	return err;
}

int doorbell_mmap(struct file *file, struct vm_area_struct *vma)
{
	unsigned long mailbox = vma->vm_pgoff << PAGE_SHIFT;
	struct heap *heap;
	int err;

	if (vma_pages(vma) != 1 ||
	    vma->vm_flags & (VM_ACCESS_FLAGS | VM_MAYSHARE) || !mailbox ||
	    mailbox > TASK_SIZE_MAX - sizeof(struct kspan_mailbox))
		return -EINVAL;

	heap = registry_add_doorbell(vma->vm_mm, NULL);
	if (IS_ERR(heap))
		return PTR_ERR(heap);
	err = set_mailbox(heap, mailbox);
	if (err) {
		registry_remove_doorbell(heap);
		return err;
	}

	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP,
		     VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC);
	vma->vm_private_data = heap;
	vma->vm_ops = &doorbell_ops;
	return 0;
}

static void answer(struct heap *heap, struct kspan_mailbox __user *mailbox)
{
	u64 magic, asked, answered;
	int err;

	/* Writing the error first shows that the answer can be written. */
	if (get_user(magic, &mailbox->magic) || magic != KSPAN_MAILBOX_MAGIC ||
	    get_user(asked, &mailbox->asked) || asked == heap->served ||
	    get_user(answered, &mailbox->answered) || asked == answered ||
	    put_user(EFAULT, &mailbox->error))
		return;

	/* A stray ring from another thread must see the request it serves. */
	smp_rmb();
	WRITE_ONCE(heap->served, asked);
	err = request_serve(heap, &mailbox->request);
	if (err != -ENODEV && !put_user(-err, &mailbox->error))
		put_user(asked, &mailbox->answered);
}

/*
 * madvise(MADV_WILLNEED) on a file mapping arrives here without the mmap lock,
 * and discards the result. It names no VMA, so the heap is found by its mm.
 */
int doorbell_fadvise(struct file *file, loff_t offset, loff_t length,
		     int advice)
{
	struct heap *heap;

	if (advice != POSIX_FADV_WILLNEED)
		return 0;
	heap = registry_find(current->mm);
	if (!heap)
		return 0;

	/* The true ring waits, should a stray one be serving its request. */
	if (offset && offset == READ_ONCE(heap->mailbox) &&
	    !mutex_lock_killable(&heap->ring_lock)) {
		answer(heap, u64_to_user_ptr((u64)offset));
		mutex_unlock(&heap->ring_lock);
	}
	heap_put(heap);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* The entry that needs no descriptor, and the way a heap follows a fork. */
#include <linux/fadvise.h>
#include <linux/slab.h>

#include "kmod/dev/device.h"
#include "kmod/dev/registry.h"
#include "kmod/dev/request.h"
#include "kmod/heap/shelf.h"
#include "kmod/reclaim/ageing.h"
#include "kmod/reclaim/lru.h"

/**
 * struct doorbell - the vm_private_data of a mapping of the device
 * @refs: One for all its VMAs, and one for each ring in progress.
 * @vmas: Two during mremap(); under the mmap lock.
 * @mm: Whose it is; only compared.
 * @heap: NULL if a fork could not copy it.
 * @ring_lock: Guards @served.
 * @served: The last value of "asked" to have been served.
 * @mailbox: What the mapping shows.
 */
struct doorbell {
	refcount_t refs;
	unsigned int vmas;
	const struct mm_struct *mm;
	struct heap *heap;
	struct mutex ring_lock;
	u64 served;
	struct mailbox mailbox;
};

static struct doorbell *doorbell_create(const struct mm_struct *mm, gfp_t gfp)
{
	struct doorbell *doorbell = kzalloc(sizeof(*doorbell), gfp);

	if (!doorbell)
		return NULL;
	refcount_set(&doorbell->refs, 1);
	doorbell->vmas = 1;
	doorbell->mm = mm;
	mutex_init(&doorbell->ring_lock);
	return doorbell;
}

static void doorbell_put(struct doorbell *doorbell)
{
	if (!refcount_dec_and_test(&doorbell->refs))
		return;
	mailbox_destroy(&doorbell->mailbox);
	kfree(doorbell);
}

/* The mmap lock keeps the heap's other doorbell, if it has one, in place. */
static int attach(struct doorbell *doorbell, struct mm_struct *mm,
		  struct heap *parent)
{
	struct heap *heap = registry_add_doorbell(mm, parent);

	if (IS_ERR(heap))
		return PTR_ERR(heap);
	if (READ_ONCE(heap->mailbox)) {
		registry_remove_doorbell(heap);
		return -EBUSY;
	}
	spin_lock(&heap->lock);
	WRITE_ONCE(heap->mailbox, &doorbell->mailbox);
	spin_unlock(&heap->lock);
	doorbell->heap = heap;
	return 0;
}

static void detach(struct heap *heap)
{
	spin_lock(&heap->lock);
	WRITE_ONCE(heap->mailbox, NULL);
	spin_unlock(&heap->lock);
	registry_remove_doorbell(heap);
}

/*
 * Other threads can go on using the shelves during a fork, so a child must not
 * inherit runs there that its module would drop. They go to the page cache
 * first. Returns how much of the mailbox is left to copy.
 */
static size_t prepare_fork(struct heap *parent)
{
	bool collected;

	shelf_collect(parent);
	heap_lock(parent);
	collected = shelf_is_collected(parent);
	/* The child would keep them alive. */
	donor_of(parent)->drop.broken.count = 0;
	heap_unlock(parent);
	return collected ? SHELVES_OFFSET : sizeof(struct kspan_mailbox);
}

/* Nothing can make the fork fail from here, and the child needs its mailbox. */
static struct doorbell *doorbell_fork(struct doorbell *parent,
				      struct mm_struct *mm)
{
	size_t size = parent->heap ? prepare_fork(parent->heap) :
				     sizeof(struct kspan_mailbox);
	struct doorbell *child;

	child = doorbell_create(mm, GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
	child->served = READ_ONCE(parent->served);
	mailbox_copy(&child->mailbox, &parent->mailbox, size);
	if (!parent->heap || attach(child, mm, parent->heap))
		return child;

	lru_follow(donor_of(child->heap), parent->heap->mm, GFP_KERNEL);
	heap_lock(child->heap);
	ageing_start(donor_of(child->heap));
	heap_unlock(child->heap);
	return child;
}

/* Called for the copy that fork() or mremap() makes of the VMA. */
static void doorbell_open(struct vm_area_struct *vma)
{
	struct doorbell *doorbell = vma->vm_private_data;

	if (doorbell->mm == vma->vm_mm)
		doorbell->vmas++;
	else
		vma->vm_private_data = doorbell_fork(doorbell, vma->vm_mm);
}

static void doorbell_close(struct vm_area_struct *vma)
{
	struct doorbell *doorbell = vma->vm_private_data;

	if (--doorbell->vmas)
		return;
	if (doorbell->heap)
		detach(doorbell->heap);
	doorbell_put(doorbell);
}

static int doorbell_may_split(struct vm_area_struct *vma, unsigned long address)
{
	return -EINVAL;
}

/* Unlike those that a driver inserts, fork() does not copy such entries. */
static vm_fault_t doorbell_fault(struct vm_fault *fault)
{
	struct doorbell *doorbell = fault->vma->vm_private_data;
	void *page;

	if (fault->pgoff >= MAILBOX_PAGES)
		return VM_FAULT_SIGBUS;
	page = mailbox_populate(&doorbell->mailbox, fault->pgoff,
				GFP_KERNEL_ACCOUNT);
	if (!page)
		return VM_FAULT_OOM;
	fault->page = virt_to_page(page);
	get_page(fault->page);
	return 0;
}

static const struct vm_operations_struct doorbell_ops = {
	.open = doorbell_open,
	.close = doorbell_close,
	.may_split = doorbell_may_split,
	.fault = doorbell_fault,
};

int doorbell_mmap(struct file *file, struct vm_area_struct *vma)
{
	const vm_flags_t needed = VM_SHARED | VM_READ | VM_WRITE;
	struct doorbell *doorbell;
	int err;

	if (vma_pages(vma) != MAILBOX_PAGES || vma->vm_pgoff ||
	    (vma->vm_flags & needed) != needed)
		return -EINVAL;

	doorbell = doorbell_create(vma->vm_mm, GFP_KERNEL_ACCOUNT);
	if (!doorbell)
		return -ENOMEM;
	err = attach(doorbell, vma->vm_mm, NULL);
	if (err) {
		doorbell_put(doorbell);
		return err;
	}

	vm_flags_mod(vma, VM_DONTEXPAND | VM_DONTDUMP, VM_EXEC | VM_MAYEXEC);
	vma->vm_private_data = doorbell;
	vma->vm_ops = &doorbell_ops;
	return 0;
}

static void answer(struct doorbell *doorbell, struct heap *heap)
{
	struct kspan_mailbox *head = mailbox_head(&doorbell->mailbox);
	struct kspan_request request = {};
	u64 asked;
	int err;

	if (!head)
		return;
	/* A stray ring from another thread must see the request it serves. */
	asked = smp_load_acquire(&head->asked);
	if (asked == doorbell->served || asked == READ_ONCE(head->answered))
		return;

	WRITE_ONCE(doorbell->served, asked);
	memcpy(&request, &head->request, REPLY_OFFSET);
	/* From here on only our copy is read. */
	barrier();
	err = request_serve(heap, &request);
	if (err == -ENODEV)
		return;

	memcpy((void *)&head->request + REPLY_OFFSET,
	       (void *)&request + REPLY_OFFSET, REPLY_SIZE);
	WRITE_ONCE(head->error, -err);
	/* The asker reads the reply once it has seen this. */
	smp_store_release(&head->answered, asked);
}

/* The heap's doorbell, counted; or NULL. */
static struct doorbell *doorbell_of(struct heap *heap)
{
	struct doorbell *doorbell = NULL;

	spin_lock(&heap->lock);
	if (heap->mailbox) {
		doorbell = container_of(heap->mailbox, struct doorbell, mailbox);
		refcount_inc(&doorbell->refs);
	}
	spin_unlock(&heap->lock);
	return doorbell;
}

/*
 * madvise(MADV_WILLNEED) on a file mapping arrives here without the mmap lock,
 * and discards the result. It names no VMA, so the heap is found by its mm.
 */
int doorbell_fadvise(struct file *file, loff_t offset, loff_t length,
		     int advice)
{
	struct doorbell *doorbell;
	struct heap *heap;

	heap = advice == POSIX_FADV_WILLNEED ? registry_find(current->mm) : NULL;
	if (!heap)
		return 0;

	doorbell = doorbell_of(heap);
	/* The true ring waits, should a stray one be serving its request. */
	if (doorbell && !mutex_lock_killable(&doorbell->ring_lock)) {
		answer(doorbell, heap);
		mutex_unlock(&doorbell->ring_lock);
	}
	if (doorbell)
		doorbell_put(doorbell);
	heap_put(heap);
	return 0;
}

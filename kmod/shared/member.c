// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/sched/signal.h>

#include "kmod/compat.h"
#include "kmod/heap/account.h"
#include "kmod/shared/member.h"

/* The caller picks the number, and may pick one that needs a whole path. */
#define MEMBER_KMEM	(sizeof(struct shared_member) + \
			 DIV_ROUND_UP(32, XA_CHUNK_SHIFT) * \
			 sizeof(struct xa_node))

struct shared_member {
	struct shared_members *members;
	struct shared_member_info info;
	struct mm_struct *mm;	/* only compared */
	refcount_t mappings;	/* two while mremap() moves it */
	struct charge charge;
};

static void member_free(struct shared_member *member)
{
	account_put(charge_move(&member->charge, NULL));
	put_pid(member->info.pid);
	kfree(member);
}

static struct shared_member *member_alloc(struct shared_members *members,
					  struct vm_area_struct *vma)
{
	struct shared_member *member;

	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return NULL;
	member->charge.account = account_get(current_uid());
	if (!member->charge.account) {
		kfree(member);
		return NULL;
	}
	charge_add_kmem(&member->charge, MEMBER_KMEM);
	member->members = members;
	member->info.number = vma->vm_pgoff;
	member->info.pid = get_pid(task_tgid(current));
	member->mm = vma->vm_mm;
	refcount_set(&member->mappings, 1);
	return member;
}

static void membership_open(struct vm_area_struct *vma)
{
	struct shared_member *member = vma->vm_private_data;

	refcount_inc(&member->mappings);
}

static void membership_close(struct vm_area_struct *vma)
{
	struct shared_member *member = vma->vm_private_data;
	struct shared_members *members = member->members;

	if (!refcount_dec_and_test(&member->mappings))
		return;

	xa_lock(&members->by_number);
	__xa_erase(&members->by_number, member->info.number);
	members->present--;
	members->departures++;
	xa_unlock(&members->by_number);
	member_free(member);
}

static const struct vm_operations_struct membership_ops = {
	.open = membership_open,
	.close = membership_close,
};

static int enrol(struct shared_members *members, struct shared_member *member)
{
	int err;

	if (!charge_kmem_fits(&member->charge, 1))
		return -E2BIG;

	xa_lock(&members->by_number);
	err = __xa_insert(&members->by_number, member->info.number, member,
			  GFP_KERNEL_ACCOUNT);
	members->present += !err;
	xa_unlock(&members->by_number);
	return err == -EBUSY ? -EEXIST : err;
}

int shared_members_join(struct shared_members *members,
			struct vm_area_struct *vma)
{
	struct shared_member *member;
	int err;

	if (vma_pages(vma) != 1 || !vma->vm_pgoff || vma->vm_pgoff > U32_MAX ||
	    vma->vm_flags & (VM_ACCESS_FLAGS | VM_MAYSHARE))
		return -EINVAL;

	member = member_alloc(members, vma);
	if (!member)
		return -ENOMEM;
	err = enrol(members, member);
	if (err) {
		member_free(member);
		return err;
	}

	/* VM_IO keeps MADV_DOFORK from undoing VM_DONTCOPY. */
	vm_flags_mod(vma, VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP,
		     VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC);
	vma->vm_private_data = member;
	vma->vm_ops = &membership_ops;
	return 0;
}

void shared_members_init(struct shared_members *members)
{
	xa_init_flags(&members->by_number, XA_FLAGS_ACCOUNT);
}

bool shared_member_present(struct shared_members *members, u32 number)
{
	return xa_load(&members->by_number, number);
}

bool shared_member_is_caller(struct shared_members *members, u32 number)
{
	struct shared_member *member;
	bool is_caller;

	xa_lock(&members->by_number);
	member = xa_load(&members->by_number, number);
	is_caller = member && member->mm == current->mm;
	xa_unlock(&members->by_number);
	return is_caller;
}

void shared_member_add_held(struct shared_members *members, u32 number,
			    long chunks)
{
	struct shared_member *member;

	xa_lock(&members->by_number);
	member = xa_load(&members->by_number, number);
	/* Whoever reuses a number can put spans that it never got. */
	if (member)
		member->info.held = max_t(long, member->info.held + chunks, 0);
	xa_unlock(&members->by_number);
}

bool shared_member_next(struct shared_members *members, unsigned long from,
			struct shared_member_info *info)
{
	struct shared_member *member;

	xa_lock(&members->by_number);
	member = xa_find(&members->by_number, &from, ULONG_MAX, XA_PRESENT);
	if (member) {
		*info = member->info;
		get_pid(info->pid);
	}
	xa_unlock(&members->by_number);
	return member;
}

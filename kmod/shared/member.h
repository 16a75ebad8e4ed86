/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The members of one shared heap. A membership is a mapping, not a descriptor:
 * a daemon that closes every descriptor still uses its blocks, and a child that
 * inherits one must not keep a dead parent's blocks alive.
 *
 * Members come and go under the mmap lock, so this file takes no lock but the
 * array's own.
 */
#ifndef KSPAN_SHARED_MEMBER_H
#define KSPAN_SHARED_MEMBER_H

#include <linux/mm_types.h>
#include <linux/xarray.h>

/* The lock of @by_number guards all of this, and the members. */
struct shared_members {
	struct xarray by_number;
	u32 present;
	u64 departures;
};

struct shared_member_info {
	u32 number;
	unsigned long held;	/* chunks */
	struct pid *pid;	/* counted */
};

void shared_members_init(struct shared_members *members);

/* Makes @vma a membership. @members must outlive it. */
int shared_members_join(struct shared_members *members,
			struct vm_area_struct *vma);

bool shared_member_present(struct shared_members *members, u32 number);
bool shared_member_is_caller(struct shared_members *members, u32 number);

/* Does nothing for a member that has departed. */
void shared_member_add_held(struct shared_members *members, u32 number,
			    long chunks);

/* Describes the first member whose number is at least @from. */
bool shared_member_next(struct shared_members *members, unsigned long from,
			struct shared_member_info *info);

#endif /* KSPAN_SHARED_MEMBER_H */

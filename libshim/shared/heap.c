// SPDX-License-Identifier: MIT
#include "libshim/shared/heap.h"

struct shared_heaps shared_heaps;

static unsigned long last_ticket;

void shared_list_each_lock(lock_visitor visit)
{
	visit(&shared_heaps.lock);
}

void shared_member_each_lock(lock_visitor visit)
{
	for (struct kspan_shared *heap = shared_heaps.first; heap;
	     heap = heap->next)
		visit(&heap->member.lock);
}

/* Calls for a whole round of sweeping, from wherever the last has got to. */
static void note_departures(struct kspan_shared *heap, u64 departures)
{
	struct shared_header *header = heap->header;

	if (departures == READ_ONCE(header->departures))
		return;
	WRITE_ONCE(header->sweep,
		   (u64)heap->chunks << 32 | (u32)READ_ONCE(header->sweep));
	__atomic_store_n(&header->departures, departures, __ATOMIC_RELEASE);
}

int shared_request(struct kspan_shared *heap,
		   struct kspan_shared_request *request)
{
	int err = os_call(SYS_ioctl, heap->module, KSPAN_IOC_SHARED_REQUEST,
			  (long)request);

	if (err)
		return err;
	WRITE_ONCE(heap->member.members, request->members);
	WRITE_ONCE(heap->member.held, request->held);
	note_departures(heap, request->departures);
	return 0;
}

int shared_command(struct kspan_shared *heap, u32 command, u64 run)
{
	struct kspan_shared_request request = {
		.command = command,
		.member = heap->member.number,
		.run = run,
	};

	return shared_request(heap, &request);
}

static int join_locked(struct kspan_shared *heap)
{
	struct shared_member *member = &heap->member;
	u64 number;
	long addr;

	if (heap->module < 0)
		return -EACCES;
	number = __atomic_add_fetch(&heap->header->last_member, 1,
				    __ATOMIC_RELAXED);
	if (!number || number >= KSPAN_SHARED_PUBLISHED)
		return -EOVERFLOW;

	/* Were the descriptor by now another file's, mmap() would not say. */
	addr = shared_request(heap, &(struct kspan_shared_request){ 0 }) ?:
	       os_call(SYS_mmap, 0, os_page_size(), PROT_NONE, MAP_PRIVATE,
		       heap->module, number * os_page_size());
	if (addr < 0)
		return addr;

	member->mapping = (void *)addr;
	member->number = number;
	__atomic_store_n(&member->ticket, counter_add(&last_ticket, 1),
			 __ATOMIC_RELEASE);
	return 0;
}

int shared_join(struct kspan_shared *heap)
{
	struct shared_member *member = &heap->member;
	int err;

	if (likely(__atomic_load_n(&member->ticket, __ATOMIC_ACQUIRE)))
		return 0;

	lock_acquire(&member->lock);
	err = member->ticket ? 0 : join_locked(heap);
	lock_release(&member->lock);
	return err;
}

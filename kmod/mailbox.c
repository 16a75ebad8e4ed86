// SPDX-License-Identifier: GPL-2.0-only
#include <linux/highmem.h>

#include "kmod/compat.h"
#include "kmod/mailbox.h"
#include "kmod/zap.h"

static_assert(PAGE_SIZE % sizeof(struct kspan_shelf) == 0);

void *mailbox_map(const struct remote_mailbox *remote, size_t offset,
		  bool write, struct page **page)
{
	unsigned long address = remote->address + offset;
	unsigned int flags = remote->may_fault ? FOLL_NOWAIT : FOLL_NOFAULT;
	long got;

	if (!remote->address ||
	    !vma_is_ordinary(vma_lookup(remote->mm, address)))
		return ERR_PTR(-ENOENT);

	/* FOLL_WRITE dirties the page, and our reference holds off swap. */
	got = get_user_pages_remote(remote->mm, address & PAGE_MASK, 1,
				    write ? flags | FOLL_WRITE : flags, page,
				    NULL);
	if (got == -EFAULT && remote->may_fault)
		return ERR_PTR(-ENOENT);
	if (got != 1)
		return ERR_PTR(-EAGAIN);
	return kmap_local_page(*page) + offset_in_page(address);
}

void mailbox_unmap(void *mapped, struct page *page)
{
	kunmap_local(mapped);
	put_page(page);
}

int mailbox_shards(const struct remote_mailbox *remote)
{
	struct kspan_mailbox *head;
	struct page *page;
	int shards = -ENOENT;

	head = mailbox_map(remote, 0, false, &page);
	if (IS_ERR(head))
		return PTR_ERR(head);
	if (READ_ONCE(head->magic) == KSPAN_MAILBOX_MAGIC)
		shards = min_t(u64, READ_ONCE(head->shards), KSPAN_SHARDS);
	mailbox_unmap(head, page);
	return shards;
}

void mailbox_read(const struct remote_mailbox *remote, size_t offset, void *to,
		  size_t size)
{
	while (size) {
		size_t part = min(size, PAGE_SIZE - offset_in_page(offset));
		struct page *page;
		void *from = mailbox_map(remote, offset, false, &page);

		if (IS_ERR(from)) {
			memset(to, 0, part);
		} else {
			memcpy(to, from, part);
			mailbox_unmap(from, page);
		}
		offset += part;
		to += part;
		size -= part;
	}
}

// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/mailbox.h"

static_assert(PAGE_SIZE % sizeof(struct kspan_shelf) == 0);
static_assert(offsetof(struct kspan_mailbox, ledger) <= PAGE_SIZE);

static void *byte_at(const struct mailbox *mailbox, size_t offset)
{
	void *page = READ_ONCE(mailbox->pages[offset / PAGE_SIZE]);

	return page ? page + offset_in_page(offset) : NULL;
}

void *mailbox_populate(struct mailbox *mailbox, pgoff_t index, gfp_t gfp)
{
	void *page = READ_ONCE(mailbox->pages[index]), *earlier;

	if (page)
		return page;

	page = (void *)get_zeroed_page(gfp);
	earlier = cmpxchg(&mailbox->pages[index], NULL, page);
	if (earlier)
		free_page((unsigned long)page);
	return earlier ?: page;
}

void mailbox_copy(struct mailbox *to, const struct mailbox *from, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE_SIZE) {
		const void *page = byte_at(from, offset);

		if (page)
			memcpy(mailbox_populate(to, offset / PAGE_SIZE,
						GFP_KERNEL_ACCOUNT |
						__GFP_NOFAIL),
			       page, min(size - offset, PAGE_SIZE));
	}
}

void mailbox_destroy(struct mailbox *mailbox)
{
	for (int i = 0; i < MAILBOX_PAGES; i++)
		free_page((unsigned long)mailbox->pages[i]);
}

struct kspan_mailbox *mailbox_head(const struct mailbox *mailbox)
{
	struct kspan_mailbox *head = mailbox ? byte_at(mailbox, 0) : NULL;

	if (!head || READ_ONCE(head->magic) != KSPAN_MAILBOX_MAGIC)
		return NULL;
	return head;
}

unsigned int mailbox_shards(const struct mailbox *mailbox)
{
	struct kspan_mailbox *head = mailbox_head(mailbox);

	return head ? min_t(u64, READ_ONCE(head->shards), KSPAN_SHARDS) : 0;
}

struct kspan_shelf *mailbox_shelf(const struct mailbox *mailbox,
				  unsigned int shard)
{
	return byte_at(mailbox,
		       SHELVES_OFFSET + shard * sizeof(struct kspan_shelf));
}

void mailbox_read(const struct mailbox *mailbox, size_t offset, void *to,
		  size_t size)
{
	while (size) {
		size_t part = min(size, PAGE_SIZE - offset_in_page(offset));
		const void *from = byte_at(mailbox, offset);

		if (from)
			memcpy(to, from, part);
		else
			memset(to, 0, part);
		offset += part;
		to += part;
		size -= part;
	}
}

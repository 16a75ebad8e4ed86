// SPDX-License-Identifier: MIT
#include "mailbox.h"
#include "os.h"
#include "size_class.h"

#define MAX_PAGE_SIZE (64 * KiB)

_Static_assert(NR_CLASSES <= KSPAN_LEDGER_CLASSES, "the ledger is too short");

struct kspan_mailbox *mailbox;

void mailbox_init(void)
{
	/* Aligned by hand: the loader pays for an over-aligned segment. */
	static char room[sizeof(*mailbox) + MAX_PAGE_SIZE] __sparse;

	mailbox = (void *)round_up((unsigned long)room, os_page_size());
}

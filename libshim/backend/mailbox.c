// SPDX-License-Identifier: MIT
#include "libshim/backend/mailbox.h"
#include "libshim/base/os.h"
#include "libshim/base/size_class.h"

_Static_assert(NR_CLASSES <= KSPAN_LEDGER_CLASSES, "the ledger is too short");

struct kspan_mailbox *mailbox;

void mailbox_use_own(void)
{
	/* Aligned by hand: the loader pays for an over-aligned segment. */
	static char room[sizeof(*mailbox) + __alignof__(*mailbox)] __sparse;

	mailbox = (void *)round_up((unsigned long)room, __alignof__(*mailbox));
}

/* SPDX-License-Identifier: MIT */
/*
 * The patterns and reports of checking mode, which the process heap, pools and
 * regions share. A guard pattern behind a block shows overruns. A freed block
 * is filled with poison and waits in a quarantine, to show later writes.
 * Whatever finds a fault prints one line and aborts.
 */
#ifndef LIBSHIM_CHECK_GUARD_H
#define LIBSHIM_CHECK_GUARD_H

#include <stdbool.h>
#include <stddef.h>

/* The guard fills the room behind a block, which is at least GUARD_MIN. */
#define GUARD_MIN	16
#define GUARD_MAX	256

/* Most bytes that wait in one quarantine, and that one block has poisoned. */
#define QUARANTINE_MAX	((size_t)32 << 20)

struct guarded {
	char *start;
	size_t size;	/* as requested */
	size_t room;	/* from start to the end of the underlying block */
};

void guard_arm(const struct guarded *block);
bool guard_is_intact(const struct guarded *block);
void guard_verify(const struct guarded *block);

void guard_poison(const struct guarded *block);
void guard_verify_poison(const struct guarded *block);

_Noreturn void guard_double_free(const struct guarded *block);

/* @around is the block that @address points into, or NULL. */
_Noreturn void guard_invalid_free(const void *address,
				  const struct guarded *around);

#endif /* LIBSHIM_CHECK_GUARD_H */

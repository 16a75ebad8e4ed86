// SPDX-License-Identifier: MIT
#include <linux/futex.h>

#include "libshim/base/lock.h"
#include "libshim/base/os.h"

/* Long enough to outlast one batch on another core, and no longer. */
#define SPINS 200

__thread bool holds_all_locks;

#ifdef __x86_64__
#define RELAX "pause"
#else
#define RELAX "yield"
#endif

void lock_wait(struct lock *lock)
{
	for (int i = 0; i < SPINS; i++) {
		__asm__(RELAX);
		if (READ_ONCE(lock->state) == LOCK_FREE && lock_try(lock))
			return;
	}
	while (__atomic_exchange_n(&lock->state, LOCK_AWAITED,
				   __ATOMIC_ACQUIRE) != LOCK_FREE)
		os_call(SYS_futex, (long)lock, FUTEX_WAIT_PRIVATE,
			LOCK_AWAITED);
}

void lock_wake(struct lock *lock)
{
	os_call(SYS_futex, (long)lock, FUTEX_WAKE_PRIVATE, 1);
}

// SPDX-License-Identifier: MIT
/*
 * The module copies its side of the heap in any kind of fork, so all that is
 * left here is not to copy a lock that is held.
 */
#include <pthread.h>

#include "libshim/api/background.h"
#include "libshim/api/fork.h"
#include "libshim/backend/backend.h"
#include "libshim/base/libc.h"
#include "libshim/base/meta.h"
#include "libshim/base/pagemap.h"
#include "libshim/check/check.h"
#include "libshim/heap/central.h"
#include "libshim/heap/steal.h"
#include "libshim/heap/threads.h"
#include "libshim/pages/arena.h"
#include "libshim/pages/huge.h"
#include "libshim/pages/shard.h"
#include "libshim/pages/shelf.h"
#include "libshim/pool/pool.h"
#include "libshim/profile/table.h"
#include "libshim/shared/heap.h"

static unsigned int locked_shards;

/* The locks that nest within those of the three lists, outermost first. */
static void each_lock(lock_visitor *visit)
{
	shared_member_each_lock(visit);
	pool_each_lock(visit);
	check_each_lock(visit);
	samples_each_lock(visit);
	steal_each_lock(visit);
	for (unsigned int shard = 0; shard < locked_shards; shard++) {
		central_each_lock(shard, visit);
		shelf_each_lock(shard, visit);
	}
	visit(&arena_lock);
	huge_each_lock(visit);
	backend_each_lock(visit);
	pagemap_each_lock(visit);
	meta_each_lock(visit);
}

static void before_fork(void)
{
	if (__libc_single_threaded)
		return;

	trace_each_lock(lock_acquire);
	libc_lock_streams();
	shared_list_each_lock(lock_acquire);
	pool_list_each_lock(lock_acquire);
	threads_each_lock(lock_acquire);
	locked_shards = shards_in_use();
	each_lock(lock_acquire);
	holds_all_locks = true;
}

static void open_all_locks(void)
{
	holds_all_locks = false;
	each_lock(lock_open);
	threads_each_lock(lock_open);
	pool_list_each_lock(lock_open);
	shared_list_each_lock(lock_open);
	trace_each_lock(lock_open);
}

static void in_parent(void)
{
	if (!holds_all_locks)
		return;
	open_all_locks();
	libc_unlock_streams();
}

static void in_child(void)
{
	if (!holds_all_locks)
		return;
	threads_forget_others();
	open_all_locks();
	libc_unlock_streams_in_child();
	background_start();
}

void fork_register(void)
{
	static bool begun;

	if (!__atomic_exchange_n(&begun, true, __ATOMIC_RELAXED))
		pthread_atfork(before_fork, in_parent, in_child);
}

// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "libshim/base/discard.h"
#include "libshim/base/os.h"

struct discard {
	void *addr;
	size_t bytes;
	void *target;
	size_t new_bytes;
	bool done;
};

static discard_shield *shielded;
static __thread bool under_way;

void discard_init(discard_shield *shield)
{
	shielded = shield;
}

bool discard_under_way(void)
{
	return under_way;
}

static bool make(discard_call *call, struct discard *discard)
{
	int saved_errno = errno, cancel_state;

	if (under_way || !shielded)
		return false;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	under_way = true;
	shielded(call, discard);
	under_way = false;
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return discard->done;
}

static void call_madvise(struct discard *discard)
{
	discard->done = !madvise(discard->addr, discard->bytes, MADV_DONTNEED);
}

bool discard_pages(void *addr, size_t bytes)
{
	return make(call_madvise,
		    &(struct discard){ .addr = addr, .bytes = bytes });
}

static void call_munmap(struct discard *discard)
{
	discard->done = !munmap(discard->addr, discard->bytes);
}

bool discard_mapping(void *addr, size_t bytes)
{
	return make(call_munmap,
		    &(struct discard){ .addr = addr, .bytes = bytes });
}

static void call_mremap(struct discard *move)
{
	int flags = MREMAP_MAYMOVE | (move->target ? MREMAP_FIXED : 0);

	move->target = mremap(move->addr, move->bytes, move->new_bytes, flags,
			      move->target);
	move->done = move->target != MAP_FAILED;
}

char *discard_by_moving(void *addr, size_t bytes, void *target,
			size_t new_bytes)
{
	struct discard move = { addr, bytes, target, new_bytes, false };

	return make(call_mremap, &move) ? move.target : NULL;
}

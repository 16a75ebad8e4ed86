// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/base/os.h"
#include "libshim/base/size_class.h"
#include "libshim/heap/budget.h"
#include "libshim/heap/central.h"
#include "libshim/heap/span.h"
#include "libshim/pages/retain.h"
#include "libshim/pages/timer.h"

/*
 * On the module a sleeper keeps no more than this, and a share of its pinned
 * pages. Without it, the pages that caches gave up would often stay all the same.
 */
#define BASE_BYTES	(9 * MiB)
#define AIDED_SHARE	32
#define UNAIDED_SHARE	2

/* No lock: whoever leaves a slow path sees to an overdraft. */
static struct {
	unsigned long blocks;
	unsigned long bytes;
} __aligned(CACHE_LINE) room;

static size_t bytes_for(unsigned int class)
{
	return size_class_bytes(class) + sizeof(void *);
}

size_t budget_size(void)
{
	size_t pinned = central_pinned();

	if (READ_ONCE(backend.zaps) && !timer_exists())
		return BASE_BYTES + pinned / AIDED_SHARE;
	return BASE_BYTES +
	       (pinned - min(pinned, central_slack())) / UNAIDED_SHARE +
	       pages_to_bytes(retain_working_set());
}

/*
 * What room for @blocks of @bytes in all can keep resident. The rest of the
 * pages that they pin is bounded in three ways: by a page for each, by the free
 * bytes of all pinned pages, and by how full pages are that are not thin. The
 * first and last are up to half too low if only blocks that straddle pages stay.
 */
static size_t cost(unsigned long blocks, size_t bytes)
{
	return bytes + min(min(pages_to_bytes(blocks), central_slack()),
			   central_thin() + (THIN_SHARE - 1) * bytes);
}

static bool exceeds(unsigned long more_blocks, size_t more_bytes,
		    enum budget_level level)
{
	return cost(READ_ONCE(room.blocks) + more_blocks,
		    READ_ONCE(room.bytes) + more_bytes) >
	       budget_size() / BUDGET_ALL * level;
}

bool budget_exceeds(enum budget_level level)
{
	return exceeds(0, 0, level);
}

bool budget_allows(unsigned int class, unsigned long blocks,
		   enum budget_level level)
{
	return !exceeds(blocks, blocks * bytes_for(class), level);
}

void budget_charge(unsigned int class, long blocks)
{
	counter_add(&room.blocks, blocks);
	counter_add(&room.bytes, blocks * bytes_for(class));
}

unsigned long budget_blocks(void)
{
	return READ_ONCE(room.blocks);
}

void budget_reset(void)
{
	room.blocks = 0;
	room.bytes = 0;
}

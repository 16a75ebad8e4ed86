// SPDX-License-Identifier: MIT
#include "libshim/backend/mailbox.h"
#include "libshim/pages/shard.h"

unsigned int nr_shards_used;

void shard_open(unsigned int shard)
{
	__atomic_store_n(&nr_shards_used, max(nr_shards_used, shard + 1),
			 __ATOMIC_RELEASE);
	WRITE_ONCE(mailbox->shards, nr_shards_used);
}

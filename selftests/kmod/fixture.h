/* SPDX-License-Identifier: GPL-2.0-only */
/* A heap with one held arena, by each entry, that only the test changes. */
#ifndef SELFTESTS_FIXTURE_H
#define SELFTESTS_FIXTURE_H

#include "client.h"
#include "selftests/harness.h"

static struct client the_client, *const client = &the_client;

#define RUN(offset, pages, state) run_at(client, offset, pages, KSPAN_##state)

/* The parent restores the knobs, even if the test dies. */
FIXTURE(heap) {
	struct knob reclaim;
	struct knob limit;
};

FIXTURE_VARIANT(heap) { enum entry entry; };
FIXTURE_VARIANT_ADD(heap, ioctl) { BY_IOCTL };
FIXTURE_VARIANT_ADD(heap, doorbell) { BY_DOORBELL };

FIXTURE_SETUP(heap)
{
	self->reclaim = knob_turn(PARAMETER("reclaim"), "N");
	client_open(client, variant->entry);
	client_add_arena(client);
}

/* However a test ends, it leaves nothing behind. */
FIXTURE_TEARDOWN_PARENT(heap)
{
	knob_restore(&self->reclaim);
	knob_restore(&self->limit);
	EXPECT_TRUE(EVENTUALLY(20, module_is_idle()));
}

#endif /* SELFTESTS_FIXTURE_H */

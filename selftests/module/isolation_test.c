// SPDX-License-Identifier: GPL-2.0-only
/* Whatever state one cgroup is in, a sleeper outside it loses its pages. */
#include <sys/ioctl.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "uapi/kspan_uapi.h"

#define IDLE		(16 * MiB)
#define DEADLINE_MS	(checking_kernel() ? 15000 : 3000)

/* Dropping this much in small pages outlasts a tick of the scheduler. */
#define HOARD		(96 * MiB)

/* Room for what the neighbour uses, but not for what it has freed too. */
#define BURST		(8 * MiB)
#define LIMIT		(BURST * 7 / 4)

/* The least that the kernel allows: a millisecond a second. */
#define QUOTA		"1000 1000000"

FIXTURE(beside)
{
	struct rig rig;
};

struct state {
	bool full, throttled, frozen, stopped;
};

FIXTURE_VARIANT(beside)
{
	struct state state;
};

FIXTURE_VARIANT_ADD(beside, full) { { .full = true } };
FIXTURE_VARIANT_ADD(beside, throttled) { { .throttled = true } };
FIXTURE_VARIANT_ADD(beside, both) { { .full = true, .throttled = true } };
FIXTURE_VARIANT_ADD(beside, frozen) { { .full = true, .frozen = true } };
FIXTURE_VARIANT_ADD(beside, stopped) { { .full = true, .stopped = true } };

FIXTURE_SETUP(beside)
{
	rig_save(&self->rig);
	if (!module_zaps())
		SKIP(return, "the module cannot drop pages");
	cgroup_create(GiB);
	if (variant->state.throttled && access(CGROUP "/cpu.max", F_OK)) {
		cgroup_destroy();
		SKIP(return, "the kernel has no CPU bandwidth control");
	}
}

/* Even dying takes processor time. */
static void release_neighbour(void)
{
	write_file(CGROUP "/cpu.max", "max");
	cgroup_kill();
}

FIXTURE_TEARDOWN_PARENT(beside)
{
	release_neighbour();
	rig_restore(&self->rig);
}

/* Unlike malloc_trim(), this leaves the work to the module. */
static void trim_self(void)
{
	CHECK(!ioctl(open(KSPAN_DEVICE, O_RDWR), KSPAN_IOC_TRIM,
		     &(struct kspan_trim){ .pid = getpid() }));
}

/* Once it is let go on, it has its hoard dropped on its own time. */
static void be_neighbour(const struct state *state)
{
	char *own = map_private(BURST, 0);

	cgroup_enter();
	CHECK(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	make_idle_pages(HOARD);
	stand_still();
	if (state->full)
		cgroup_limit(LIMIT);
	else
		trim_self();

	for (;;) {
		make_idle_pages(BURST);
		touch_pages(own, BURST, 1);
		CHECK(!madvise(own, BURST, MADV_DONTNEED));
	}
}

/* Spins, so that the neighbour is still inside the module when it is hit. */
static void await_dropping(void)
{
	uint64_t start = now_ms();

	while (file_number(CGROUP "/memory.current") > HOARD - BURST)
		CHECK_OP(now_ms() - start, <, 60000);
}

static pid_t spawn_neighbour(const struct state *state)
{
	struct knob age = knob_turn(PARAMETER("age_ms"), NEVER_COLD);
	pid_t neighbour;

	cgroup_create(GiB);
	neighbour = await_stop(SPAWN(be_neighbour(state)));
	knob_restore(&age);
	CHECK(!kill(neighbour, SIGCONT));
	await_dropping();

	if (state->throttled)
		CHECK(write_file(CGROUP "/cpu.max", QUOTA));
	else
		CHECK(EVENTUALLY(60, cgroup_event("max")));
	if (state->frozen)
		CHECK(write_file(CGROUP "/cgroup.freeze", "1"));
	if (state->stopped)
		CHECK(!kill(neighbour, SIGSTOP));
	return neighbour;
}

static bool was_throttled(void)
{
	return EVENTUALLY(10, file_field(CGROUP "/cpu.stat", "nr_throttled"));
}

/* Gives up a second after the deadline. */
static long ms_to_shrink_a_sleeper(void)
{
	pid_t sleeper = SPAWN_STOPPED(make_idle_pages(IDLE));
	uint64_t start = now_ms();
	long ms;

	EVENTUALLY(DEADLINE_MS / 1000 + 1,
		   anonymous_rss_of(sleeper) < IDLE / 4);
	ms = now_ms() - start;
	CHECK(!let_finish(sleeper));
	return ms;
}

REPEATED_TEST_F(beside, sleeper_shrinks_in_time)
{
	for (int run = 0; run < runs(); run++) {
		pid_t neighbour = spawn_neighbour(&variant->state);
		long ms = ms_to_shrink_a_sleeper();

		TH_LOG("waited %ld ms for the sleeper to shrink", ms);
		EXPECT_LE(ms, DEADLINE_MS);
		EXPECT_TRUE(!variant->state.throttled || was_throttled());
		EXPECT_EQ(0, cgroup_event("oom_kill"));

		release_neighbour();
		EXPECT_TRUE(killed_by(wait_for(neighbour), SIGKILL));
	}
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reclaim at its most eager, against allocation in threads, fork, exec, kill,
 * trim and moves between cgroups. STRESS_SECONDS sets how long.
 */
#include <pthread.h>
#include <sys/ioctl.h>

#include "selftests/harness.h"
#include "selftests/module/rig.h"
#include "selftests/scenario.h"
#include "uapi/kspan_uapi.h"

#define WORKERS		3
#define THREADS		2
#define SLOTS		256

/* The odds against each, at every step. */
#define ODDS_PAUSE	50
#define ODDS_EMPTY	500
#define ODDS_FORK	700
#define ODDS_EXEC	6000

static const char *const cgroups[] = { CGROUP, "/sys/fs/cgroup" };

struct slot {
	unsigned char *block;
	size_t size;
	unsigned char value;
};

struct churner {
	uint64_t random;
	struct slot slots[SLOTS];
};

static void verify(const struct slot *slot)
{
	CHECK(all_bytes_are(slot->block, slot->size, slot->value));
}

static void release(struct slot *slot)
{
	verify(slot);
	free(slot->block);
	*slot = (struct slot){};
}

static void replace(struct churner *self)
{
	struct slot *slot = &self->slots[random_below(&self->random, SLOTS)];
	size_t most = random_below(&self->random, 16) ? 128 * KiB : 4 * MiB;
	size_t size = random_size(&self->random, most);
	size_t kept = size < slot->size ? size : slot->size;

	if (random_below(&self->random, 4)) {
		release(slot);
		kept = size;
		slot->block = calloc(1, size);
	} else {
		slot->block = realloc(slot->block, size);
	}
	CHECK(slot->block);
	CHECK(all_bytes_are(slot->block, kept, slot->value));
	slot->size = size;
	slot->value = 1 + random_below(&self->random, 255);
	memset(slot->block, slot->value, size);
}

static void release_all(struct churner *self)
{
	for (int i = 0; i < SLOTS; i++)
		release(&self->slots[i]);
}

/* _Fork() runs no handlers, so that child only looks. */
static void fork_and_verify(struct churner *self)
{
	bool bare = random_below(&self->random, 2);
	pid_t child = bare ? _Fork() : fork();

	CHECK(child >= 0);
	if (child) {
		CHECK(!wait_for(child));
		return;
	}
	usleep(10000);
	for (int i = 0; !bare && i < SLOTS / 2; i++)
		replace(self);
	for (int i = 0; i < SLOTS; i++)
		verify(&self->slots[i]);
	_exit(0);
}

static void *churn(void *seed)
{
	struct churner self = { .random = (uintptr_t)seed };

	for (;;) {
		replace(&self);
		if (!random_below(&self.random, ODDS_PAUSE))
			usleep(10000);
		if (!random_below(&self.random, ODDS_EMPTY))
			release_all(&self);
		if (!random_below(&self.random, ODDS_FORK))
			fork_and_verify(&self);
		if (!random_below(&self.random, ODDS_EXEC))
			EXEC_SCENARIO(worker, FORMAT("SEED=%lu", self.random));
	}
}

/* Ends only by a signal, or by a failed check. */
static void work(uint64_t seed)
{
	pthread_t thread;

	for (int i = 1; i < THREADS; i++)
		CHECK(!pthread_create(&thread, NULL, churn,
				      (void *)random_next(&seed)));
	churn((void *)seed);
}

SCENARIO(worker)
{
	work(test_seed());
}

static pid_t start_worker(uint64_t *random)
{
	uint64_t seed = random_next(random);

	return SPAWN(cgroup_enter(), work(seed));
}

static void end_worker(pid_t worker)
{
	kill(worker, SIGKILL);
	CHECK(killed_by(wait_for(worker), SIGKILL));
}

static void disturb(pid_t *worker, int device, uint64_t *random)
{
	const char *cgroup = cgroups[random_below(random, LENGTH(cgroups))];
	struct kspan_trim trim = { .pid = *worker };
	unsigned int roll = random_below(random, 100);

	if (roll < 3) {
		end_worker(*worker);
		*worker = start_worker(random);
	} else if (roll < 20) {
		CHECK(move_to(cgroup, *worker));
	} else if (roll < 50) {
		/* This fails if it reclaims less. */
		write_file(FORMAT("%s/memory.reclaim", cgroup), "2M");
	} else if (roll < 80) {
		CHECK(!ioctl(device, KSPAN_IOC_TRIM, &trim));
	} else {
		CHECK(module_stat("processes") > 0);
	}
}

FIXTURE(eager)
{
	struct rig rig;
};

FIXTURE_SETUP(eager)
{
	rig_save(&self->rig);
	set_parameter("age_ms", "0");
	set_parameter("budget", "0");
	cgroup_create(GiB);
}

FIXTURE_TEARDOWN_PARENT(eager)
{
	rig_restore(&self->rig);
	cgroup_destroy();
}

static long dropped_unasked(void)
{
	return module_stat("dropped_cold") + module_stat("dropped_budget");
}

static void stress(void)
{
	uint64_t end = now_ms() + setting("STRESS_SECONDS", 8) * 1000;
	int device = open(KSPAN_DEVICE, O_RDWR | O_CLOEXEC);
	uint64_t random = test_seed();
	pid_t workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker(&random);
	while (now_ms() < end) {
		usleep(20000);
		disturb(&workers[random_below(&random, WORKERS)], device,
			&random);
	}
	for (int i = 0; i < WORKERS; i++)
		end_worker(workers[i]);
}

/* Orphans of an exec or a kill come to us, so that no verdict is lost. */
TEST_F_TIMEOUT(eager, no_byte_changes, 24 * 3600)
{
	long dropped = dropped_unasked();
	int status;

	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	stress();
	while (wait(&status) > 0)
		EXPECT_EQ(0, status);
	ASSERT_GT(dropped_unasked() - dropped, MiB);
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each kernel allocation and copy of each request fails in turn. The caller
 * gets an error, and once it has repeated what was not done, the heap is as if
 * nothing had failed. The runner looks for leaks afterwards.
 */
#include "client.h"
#include "selftests/fail_nth.h"
#include "selftests/harness.h"

#define SCATTERED 24

static struct client the_client, *const client = &the_client;
static unsigned int failures;

static bool may_retry(int err)
{
	/* Only one allocation fails, so only one request can. */
	CHECK(!err || err == ENOMEM || err == EFAULT || err == UNANSWERED);
	CHECK(!err || ++failures == 1);
	return err;
}

static void put_all(__u64 *runs, unsigned int count)
{
	while (may_retry(ASK(client, KSPAN_PUT, .runs = (uintptr_t)runs,
			     .count = count))) {
		runs += client->reply.done;
		count -= client->reply.done;
	}
}

#define INSIST(request) do {			\
	while (may_retry(request))		\
		CHECK(!client->reply.done);	\
} while (0)

/* Each step is far enough from the last to need new metadata. */
static void use_every_command(void)
{
	const __u64 base = client->base, far = base / 2;
	__u64 runs[SCATTERED];

	INSIST(ASK(client, KSPAN_ADD, KSPAN_F_HELD, base, ARENA_PAGES));
	INSIST(ASK(client, KSPAN_ADD, 0, far, 1 << 20));
	for (int i = 0; i < SCATTERED; i++)
		runs[i] = run_at(client, 40 * i, 8, KSPAN_DIRTY);
	put_all(runs, SCATTERED);
	for (int i = 1; i <= 8; i++) {
		INSIST(ASK_RUNS(client, KSPAN_TAKE, 0, far + (i << 16), 1));
		INSIST(ASK(client, KSPAN_REMOVE, 0, far + (i << 16), 1));
	}
	INSIST(ASK_RUNS(client, KSPAN_GET, .pages = 8, .wanted = 8));
	put_all(client->runs, 1);
	INSIST(ASK_RUNS(client, KSPAN_RELEASE, KSPAN_F_TRIM));
}

static bool fail_a_request(enum entry entry, unsigned int nth)
{
	bool reached;
	int fd;

	client_open(client, entry);
	fd = fail_nth_arm(nth);
	use_every_command();
	reached = fail_nth_disarm(fd);

	CHECK_OP(client->reply.clean, ==, (1 << 20) - 8);
	CHECK_OP(client->reply.dirty + 8 * client->reply.done, ==,
		 8 * SCATTERED);
	return reached;
}

static bool fail_attaching(unsigned int nth)
{
	int fd = fail_nth_arm(nth), device = open(KSPAN_DEVICE, O_RDWR);
	bool mapped = device >= 0 && map_doorbell(device, NULL);
	int err = errno;
	bool reached = fail_nth_disarm(fd);

	CHECK(mapped || (reached && (err == ENOMEM || err == EFAULT)));
	CHECK(EVENTUALLY(20, module_stat("processes") == mapped));
	return reached;
}

/* A child has all of its parent's heap, or is told that it has none. */
static bool fail_a_fork(unsigned int nth)
{
	bool reached;
	pid_t child;
	int fd, err;

	client_open(client, BY_DOORBELL);
	use_every_command();
	fd = fail_nth_arm(nth);
	child = fork();
	if (!child) {
		err = ASK(client, KSPAN_QUERY);
		_exit(err != UNANSWERED &&
		      (err || client->reply.clean != (1 << 20) - 8));
	}
	reached = fail_nth_disarm(fd);

	CHECK(child < 0 ? reached : !wait_for(child));
	CHECK(!ASK(client, KSPAN_QUERY));
	CHECK_OP(client->reply.clean, ==, (1 << 20) - 8);
	return reached;
}

/* A run that the module cannot file stays on the shelf. */
static bool fail_a_collection(unsigned int nth)
{
	int device = open_device(), fd, shelved = 0;
	struct kspan_trim trim = { getpid() };
	__u64 *slots;
	bool reached;

	client_open(client, BY_DOORBELL);
	CHECK(!ASK(client, KSPAN_ADD, KSPAN_F_HELD, client->base, ARENA_PAGES));
	slots = client->mailbox->shelves[0].slots;
	for (int i = 0; i < SCATTERED; i++)
		slots[i] = run_at(client, 40 * i, 1, KSPAN_DIRTY);
	fd = fail_nth_arm(nth);
	ioctl(device, KSPAN_IOC_TRIM, &trim);
	reached = fail_nth_disarm(fd);

	for (int i = 0; i < SCATTERED; i++)
		shelved += !!__atomic_exchange_n(&slots[i], 0,
						 __ATOMIC_SEQ_CST);
	CHECK(!ASK(client, KSPAN_QUERY));
	CHECK_OP(client->reply.dirty + client->reply.clean + shelved, ==,
		 SCATTERED);
	return reached;
}

static bool fail_a_read(const char *path, unsigned int nth)
{
	char text[4 * KiB];
	bool reached;
	ssize_t got;
	int fd;

	client_open(client, BY_DOORBELL);
	fd = fail_nth_arm(nth);
	got = read(open(path, O_RDONLY), text, sizeof(text));
	reached = fail_nth_disarm(fd);
	CHECK(got > 0 || reached);
	return reached;
}

FIXTURE(failing) {
	struct knob reclaim;
};

FIXTURE_SETUP(failing)
{
	if (!fail_nth_enable())
		SKIP(return, "needs fault injection");
	self->reclaim = knob_turn(PARAMETER("reclaim"), "N");
}

FIXTURE_TEARDOWN_PARENT(failing)
{
	knob_restore(&self->reclaim);
	EXPECT_TRUE(EVENTUALLY(20, module_is_idle()));
}

TEST_F(failing, requests)
{
	EXPECT_LT(SCATTERED, FOR_EACH_NTH(nth, fail_a_request(BY_IOCTL, nth)));
	EXPECT_LT(SCATTERED,
		  FOR_EACH_NTH(nth, fail_a_request(BY_DOORBELL, nth)));
}

TEST_F(failing, attaching)
{
	EXPECT_LT(3, FOR_EACH_NTH(nth, fail_attaching(nth)));
}

TEST_F(failing, fork)
{
	EXPECT_LT(SCATTERED, FOR_EACH_NTH(nth, fail_a_fork(nth)));
}

TEST_F(failing, collection)
{
	EXPECT_LT(SCATTERED, FOR_EACH_NTH(nth, fail_a_collection(nth)));
}

TEST_F(failing, proc)
{
	static const char *const paths[] = {
		"/proc/kspan/stats", "/proc/kspan/procs", "/proc/kspan/users",
		"/proc/kspan/classes",
	};

	for (size_t i = 0; i < LENGTH(paths); i++)
		EXPECT_LT(3, FOR_EACH_NTH(nth, fail_a_read(paths[i], nth)));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* A heap belongs to an address space. The fixture checks that none is left. */
#include <pthread.h>
#include <sys/syscall.h>

#include "fixture.h"

static bool heaps_become(long count)
{
	return EVENTUALLY(20, module_stat("processes") == count);
}

static __u64 dirty_pages(struct client *asker)
{
	CHECK(!ASK(asker, KSPAN_QUERY));
	return asker->reply.dirty;
}

TEST_F(heap, ends_with_its_last_doorbell_or_descriptor)
{
	struct client other = { .fd = open_device() };

	ASSERT_EQ(0, PUT(&other, RUN(0, BLOCK, DIRTY)));
	if (client->mailbox)
		munmap(client->mailbox, sizeof(*client->mailbox));
	else
		close(client->fd);
	EXPECT_EQ(BLOCK, dirty_pages(&other));

	close(other.fd);
	EXPECT_TRUE(heaps_become(0));
	EXPECT_EQ(0, trim_self());
	EXPECT_TRUE(run_holds(RUN(0, BLOCK, DIRTY), 'h'));
	other.fd = open_device();
	EXPECT_EQ(ENXIO, PUT(&other, RUN(BLOCK, 1, DIRTY)));
}

static void check_inheritance(const struct snapshot *parent)
{
	if (!client->mailbox) {
		CHECK_OP(dirty_pages(client), ==, 0);
		CHECK_OP(PUT(client, RUN(0, 1, DIRTY)), ==, ENXIO);
		return;
	}
	CHECK_OP(module_stat("processes"), ==, 2);
	CHECK(!memcmp(snapshot(client).free, parent->free,
		      sizeof(parent->free)));
	CHECK(!PUT(client, RUN(BLOCK, BLOCK, DIRTY)));
	trim_self();
}

TEST_F(heap, any_fork_copies_it_with_the_doorbell)
{
	struct snapshot before;

	ASSERT_EQ(0, PUT(client, RUN(4, 4, DIRTY), RUN(8, 4, CLEAN),
			 RUN(3 * BLOCK, 9, DIRTY)));
	before = snapshot(client);
	for (int raw = 0; raw < 2; raw++) {
		pid_t child = raw ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) :
				    fork();

		if (!child) {
			check_inheritance(&before);
			_exit(0);
		}
		ASSERT_EQ(0, wait_for(child));
		ASSERT_TRUE(heaps_become(1));
		EXPECT_TRUE(is_unchanged(client, &before));
		EXPECT_TRUE(run_holds(RUN(BLOCK, BLOCK, DIRTY), 'h'));
	}
}

TEST_F(heap, a_child_that_has_no_doorbell_starts_empty)
{
	ASSERT_EQ(0, PUT(client, RUN(0, 4, DIRTY)));
	if (client->mailbox)
		ASSERT_EQ(0, madvise(client->mailbox, sizeof(*client->mailbox),
				     MADV_DONTFORK));
	EXPECT_EQ(0, IN_CHILD({
		struct client own = { .fd = open_device() };

		CHECK_OP(dirty_pages(&own), ==, 0);
	}));
}

static void *put_one_page(void *unused)
{
	CHECK(!PUT(client, RUN(0, 1, DIRTY)));
	return NULL;
}

TEST_F(heap, threads_and_vfork_children_share_it)
{
	pthread_t thread;
	pid_t child;

	ASSERT_EQ(0, pthread_create(&thread, NULL, put_one_page, NULL));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	child = vfork();
	if (!child)
		_exit(PUT(client, RUN(1, 2, DIRTY)));
	ASSERT_EQ(0, wait_for(child));
	EXPECT_EQ(3, dirty_pages(client));
}

/* The descriptor outlives each of these children's address spaces. */
static void use_own_heap(void)
{
	if (!client->mailbox)
		client_add_arena(client);
	CHECK(!PUT(client, RUN(0, BLOCK, DIRTY), RUN(2 * BLOCK, 7, DIRTY)));
	raise(SIGSTOP);
}

static pid_t once_attached(pid_t child)
{
	CHECK(waitpid(child, NULL, WUNTRACED) == child);
	CHECK_OP(module_stat("processes"), ==, 2);
	kill(child, SIGCONT);
	return child;
}

TEST_F(heap, ends_at_exit)
{
	EXPECT_EQ(0, wait_for(once_attached(SPAWN(use_own_heap()))));
	EXPECT_TRUE(heaps_become(1));
}

TEST_F(heap, ends_at_exec)
{
	pid_t child = once_attached(SPAWN(use_own_heap(),
					  execlp("sleep", "sleep", "100",
						 NULL)));

	EXPECT_TRUE(heaps_become(1));
	kill(child, SIGKILL);
	EXPECT_TRUE(killed_by(wait_for(child), SIGKILL));
}

static void ask_for_ever(void)
{
	while (!ASK_RUNS(client, KSPAN_GET, .pages = 1, .wanted = 7))
		CHECK(!PUT(client, client->runs[0]));
}

TEST_F(heap, ends_at_a_kill_in_mid_request)
{
	for (int round = 0; round < 5; round++) {
		pid_t child = once_attached(SPAWN(use_own_heap(),
						  ask_for_ever()));

		usleep(3000 * round);
		kill(child, SIGKILL);
		ASSERT_TRUE(killed_by(wait_for(child), SIGKILL));
		ASSERT_TRUE(heaps_become(1));
	}
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
/* Every way to make a process. */
#include <sys/syscall.h>

#include "selftests/harness.h"
#include "workload.h"

static bool stop;

static void *churn_until_stopped(void *argument)
{
	uint64_t seed = (uintptr_t)argument;

	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED)) {
		churn(random_next(&seed), 200, 512 * KiB);
		if (!random_below(&seed, 8))
			malloc_trim(0);
	}
	return NULL;
}

static void *churn_briefly(void *unused)
{
	churn(test_seed(), 100, 512 * KiB);
	return NULL;
}

static void fork_among_threads(unsigned long forks)
{
	pthread_t threads[3];

	for (size_t i = 0; i < LENGTH(threads); i++)
		threads[i] = start_thread(churn_until_stopped, (void *)i);
	while (forks--) {
		CHECK(!IN_CHILD({
			churn_briefly(NULL);
			/* qemu-user cannot start a thread in such a child. */
			if (!emulated_cpu())
				join_thread(start_thread(churn_briefly, NULL));
			malloc_trim(0);
		}));
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	for (size_t i = 0; i < LENGTH(threads); i++)
		join_thread(threads[i]);
}

TEST(while_other_threads_allocate)
{
	fork_among_threads(scaled(200));
}

static int handler_calls;

static void allocating_handler(void)
{
	churn(++handler_calls, 50, 1 * MiB);
}

static void add_handlers(void)
{
	pthread_atfork(allocating_handler, allocating_handler,
		       allocating_handler);
}

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_library(void)
{
	pthread_mutex_lock(&library_lock);
}

static void unlock_library(void)
{
	pthread_mutex_unlock(&library_lock);
}

/* As from a library that is initialised before the allocator. */
static void add_early_handlers(int argc, char **argv, char **environment)
{
	if (has_setting(environment, "SCENARIO=with_handlers_that_allocate"))
		add_handlers();
	if (has_setting(environment, "SCENARIO=with_a_handler_that_waits") &&
	    !LINKED_STATICALLY)
		pthread_atfork(lock_library, unlock_library, unlock_library);
}
BEFORE_CONSTRUCTORS(add_early_handlers);

FRESH_TEST(with_handlers_that_allocate)
{
	add_handlers();
	fork_among_threads(3);
	CHECK_OP(handler_calls, ==, 3 * 4);
}

static void *allocate_under_the_lock(void *locked)
{
	lock_library();
	__atomic_store_n((bool *)locked, true, __ATOMIC_RELEASE);
	/* Long enough for fork() to reach the handler. */
	usleep(200000);
	free(malloc(1 * MiB));
	unlock_library();
	return NULL;
}

FRESH_TEST(with_a_handler_that_waits)
{
	bool locked = false;
	pthread_t thread = start_thread(allocate_under_the_lock, &locked);

	/* The archive's constructor comes before those of all libraries. */
	if (LINKED_STATICALLY)
		pthread_atfork(lock_library, unlock_library, unlock_library);
	alarm(60);
	CHECK(EVENTUALLY(20, __atomic_load_n(&locked, __ATOMIC_ACQUIRE)));
	CHECK(!IN_CHILD(free(malloc(1))));
	join_thread(thread);
}

static bool first_thread_has_exited(void)
{
	char text[4 * KiB];

	read_file("/proc/self/status", text, sizeof(text));
	return strstr(text, "State:\tZ");
}

/* Before 1.2.5, musl cannot join the thread that forked. */
static void *outlive_first_thread(void *unused)
{
	CHECK(EVENTUALLY(20, first_thread_has_exited()));
	churn_briefly(NULL);
	_exit(0);
}

TEST(the_thread_that_forked_may_exit_first_in_the_child)
{
	if (emulated_cpu())
		SKIP(return, "the emulator has threads of its own");
	churn_briefly(NULL);
	EXPECT_EQ(0, IN_CHILD(start_thread(outlive_first_thread, NULL),
			      pthread_exit(NULL)));
}

static void check_children_see(char *block, size_t size)
{
	memset(block, 'c', size);
	CHECK(!IN_CHILD(CHECK(all_bytes_are(block, size, 'c'))));
}

static void free_with_advice(size_t size, int advice)
{
	char *block = valloc(size);

	CHECK(!madvise(block, size, advice));
	free(block);
	check_children_see(valloc(size), size);
}

static void shrink_with_advice(size_t size, int advice)
{
	char *block = valloc(size);

	/* Or the block might come back from fresh address space. */
	mallopt(M_TRIM_THRESHOLD, -1);
	CHECK(!madvise(block, size, advice));
	free(realloc(block, size / 8));
	check_children_see(valloc(size), size);
}

/* glibc unmaps the first such block, so programs leave their advice on it. */
TEST(a_freed_block_is_no_longer_hidden_from_children)
{
	EXPECT_EQ(0, IN_CHILD(free_with_advice(8 * MiB, MADV_DONTFORK)));
	EXPECT_EQ(0, IN_CHILD(free_with_advice(4 * MiB, MADV_WIPEONFORK)));
	EXPECT_EQ(0, IN_CHILD(shrink_with_advice(8 * MiB, MADV_DONTFORK)));
}

static pid_t raw_clone(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

FIXTURE(copy) {};
FIXTURE_SETUP(copy) {}
FIXTURE_TEARDOWN(copy) {}

FIXTURE_VARIANT(copy) { pid_t (*fork)(void); };
FIXTURE_VARIANT_ADD(copy, fork) { fork };
FIXTURE_VARIANT_ADD(copy, _Fork) { _Fork };
FIXTURE_VARIANT_ADD(copy, raw_clone) { raw_clone };

/* Drops what was inherited, and writes over both that and the free pages. */
static struct link *replace_chain(struct link *chain, char old, char new)
{
	chain_free(chain, old);
	malloc_trim(0);
	return chain_make(4 * MiB, 1 * MiB, new);
}

TEST_F(copy, neither_side_sees_the_others_writes_or_drops)
{
	struct link *dropped_by_child = chain_make(2 * MiB, 1 * MiB, '1');
	struct link *dropped_by_parent = chain_make(2 * MiB, 1 * MiB, '2');
	struct link *own;
	pid_t child;

	burst(2 * MiB);
	child = variant->fork();
	ASSERT_LE(0, child);
	if (!child) {
		own = replace_chain(dropped_by_child, '1', 'c');
		kill(getpid(), SIGSTOP);
		chain_free(dropped_by_parent, '2');
		chain_free(own, 'c');
		_exit(0);
	}

	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	own = replace_chain(dropped_by_parent, '2', 'p');
	kill(child, SIGCONT);
	EXPECT_EQ(0, wait_for(child));
	chain_free(dropped_by_child, '1');
	chain_free(own, 'p');
}

TEST_F(copy, each_generation_outlives_its_parent)
{
	struct link *chain = chain_make(1 * MiB, 512 * KiB, 'g');
	char verdict[4];
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	SPAWN({
		for (int generation = 0; generation < 3; generation++) {
			if (variant->fork())
				_exit(0);
			churn(generation, 200, 1 * MiB);
			malloc_trim(0);
		}
		chain_free(chain, 'g');
		dprintf(ends[1], "ok");
	});
	close(ends[1]);
	read_text(ends[0], verdict, sizeof(verdict));
	EXPECT_STREQ("ok", verdict);
}

TEST(a_vfork_child_shares_the_heap_until_it_execs)
{
	static struct link *chain;
	pid_t child = vfork();

	if (!child) {
		chain = chain_make(4 * MiB, 1 * MiB, 'v');
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	EXPECT_EQ(0, wait_for(child));
	/* qemu-user makes a fork of a vfork. */
	EXPECT_TRUE(chain || emulated_cpu());
	exercise_heap();
	chain_free(chain, 'v');
}

TEST_HARNESS_MAIN

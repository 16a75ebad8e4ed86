// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the fuzzer as an ordinary user for $DURATION seconds from $SEED, beside
 * another user's process. The kernel must not complain, hang or leak, and the
 * canary must notice nothing. The seed fixes each thread's choices, but not how
 * the threads interleave.
 */
#include <pthread.h>
#include <setjmp.h>
#include <sys/prctl.h>

#include "fuzz.h"
#include "selftests/harness.h"

#define THREADS		3
#define MAX_ACTIONS	64
#define HANG_SECONDS	60

extern const struct fuzz_action first_action[] __asm__("__start_fuzz_actions");
extern const struct fuzz_action end_action[] __asm__("__stop_fuzz_actions");

#define for_each_action(i) for (int i = 0; first_action + i < end_action; i++)

/* In memory that all the processes share. */
static struct {
	unsigned long tried[MAX_ACTIONS];
	unsigned long agreed[MAX_ACTIONS];
	unsigned long canary_rounds;
} *tally;

#define COUNT(counter)	__atomic_add_fetch(&(counter), 1, __ATOMIC_RELAXED)
#define LOAD(counter)	__atomic_load_n(&(counter), __ATOMIC_RELAXED)

static __thread sigjmp_buf next_step;

static void on_fault(int signal, siginfo_t *info, void *context)
{
	__u64 page = (uintptr_t)info->si_addr / KSPAN_PAGE_SIZE;

	CHECK(page >= GUARDS_END && page <= WINDOW + WINDOW_PAGES);
	siglongjmp(next_step, 1);
}

static void step(struct fuzzer *fuzzer)
{
	unsigned int weights = 0;
	int chosen = 0;

	for_each_action(i) {
		weights += first_action[i].weight;
		if (pick(fuzzer, weights) < first_action[i].weight)
			chosen = i;
	}
	COUNT(tally->tried[chosen]);
	if (first_action[chosen].run(fuzzer))
		COUNT(tally->agreed[chosen]);
}

void fuzz_steps(struct fuzzer *fuzzer, unsigned long steps)
{
	volatile unsigned long left = steps;

	sigsetjmp(next_step, false);
	while (left--) {
		step(fuzzer);
		if (left % 32 == 0)
			guards_check();
	}
}

static void *fuzz_for_ever(void *fuzzer)
{
	fuzz_steps(fuzzer, ULONG_MAX);
	return NULL;
}

static void fuzz(uint64_t seed, pid_t canary)
{
	struct sigaction action = {
		.sa_sigaction = on_fault,
		.sa_flags = SA_SIGINFO | SA_NODEFER,
	};
	struct fuzzer fuzzers[THREADS];
	pthread_t thread;

	setpgid(0, 0);
	cgroup_enter();
	become_user(FUZZ_USER);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	map_anonymous(address_of(WINDOW), WINDOW_PAGES * KSPAN_PAGE_SIZE);
	guards_create();

	for (int i = 0; i < THREADS; i++)
		fuzzers[i] = (struct fuzzer){
			random_next(&seed), open_device(), 2, canary
		};
	attach_afresh(fuzzers);
	for (int i = 1; i < THREADS; i++)
		CHECK(!pthread_create(&thread, NULL, fuzz_for_ever,
				      &fuzzers[i]));
	fuzz_for_ever(fuzzers);
}

/* Holds the first half of its arena, and puts and takes the second. */
static void be_canary(void)
{
	const __u64 half = ARENA_PAGES / 2;
	struct client client;

	become_user(CANARY_USER);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	client_open(&client, BY_DOORBELL);
	client.base = WINDOW;
	map_anonymous(address_of(WINDOW), ARENA_PAGES * KSPAN_PAGE_SIZE);
	client_add_arena(&client);

	for (;;) {
		CHECK(!PUT(&client, run_at(&client, half, half, KSPAN_DIRTY)));
		usleep(20000);
		CHECK(!ASK(&client, KSPAN_QUERY));
		CHECK_OP(client.reply.dirty + client.reply.clean, ==, half);
		CHECK(!ASK_RUNS(&client, KSPAN_TAKE, 0, WINDOW, ARENA_PAGES));
		CHECK(run_holds(run_at(&client, 0, half, KSPAN_DIRTY), 'h'));
		COUNT(tally->canary_rounds);
	}
}

/* Reaps the group, which must have ended by exit 0 or by our kills. */
static bool group_is_gone(pid_t group)
{
	int status;
	pid_t pid;

	kill(-group, SIGKILL);
	while ((pid = waitpid(-group, &status, WNOHANG)) > 0)
		if (!killed_by(status, SIGKILL))
			CHECK_OP(status, ==, 0);
	return pid < 0;
}

/* Meanwhile the machine's policy changes, and the shrinker runs. */
static void run_round(uint64_t *seed, pid_t canary)
{
	static const char *const ages[] = { "0", "10", "1000" };
	static const char *const sizes[] = { "64K", "64M", "64M" };
	unsigned long rounds = LOAD(tally->canary_rounds);
	uint64_t fuzz_seed = random_next(seed);
	pid_t group;

	write_file(PARAMETER("age_ms"), ages[random_below(seed, 3)]);
	write_file(PARAMETER("budget"), sizes[random_below(seed, 3)]);
	write_file(PARAMETER("heap_kmem_limit"), sizes[random_below(seed, 3)]);
	group = SPAWN(fuzz(fuzz_seed, canary));
	setpgid(group, group);
	for (int i = 0; i < 4; i++) {
		usleep(random_below(seed, 300000));
		if (!random_below(seed, 3))
			write_file(CGROUP "/memory.reclaim", "4M");
	}
	CHECK(EVENTUALLY(HANG_SECONDS, group_is_gone(group)));
	CHECK(EVENTUALLY(HANG_SECONDS, LOAD(tally->canary_rounds) > rounds));
}

static bool every_action_has_worked(void)
{
	for_each_action(i)
		if (!tally->agreed[i])
			return false;
	return true;
}

FIXTURE(fuzzer) {
	struct knob knobs[3];
};

FIXTURE_SETUP(fuzzer)
{
	/* It may crash the kernel, which had better be a spare one. */
	ASSERT_NE(NULL, getenv("KSPAN_GUEST"));
	ASSERT_GE(MAX_ACTIONS, end_action - first_action);
	self->knobs[0] = knob_turn(PARAMETER("age_ms"), "1000");
	self->knobs[1] = knob_turn(PARAMETER("budget"), "64M");
	self->knobs[2] = knob_turn(PARAMETER("heap_kmem_limit"), "64M");
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	cgroup_create(512 * MiB);
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
}

FIXTURE_TEARDOWN_PARENT(fuzzer)
{
	for (size_t i = 0; i < LENGTH(self->knobs); i++)
		knob_restore(&self->knobs[i]);
	cgroup_destroy();
	EXPECT_TRUE(EVENTUALLY(HANG_SECONDS, module_is_idle()));
}

/* The harness's limit would cut a long run short; hangs are timed above. */
TEST_F_TIMEOUT(fuzzer, harms_neither_kernel_nor_canary, INT_MAX)
{
	uint64_t seed = test_seed();
	uint64_t end = now_ms() + setting("DURATION", 5) * 1000;
	pid_t canary = SPAWN(be_canary());

	while (now_ms() < end || (!every_action_has_worked() &&
				  now_ms() < end + HANG_SECONDS * 1000))
		run_round(&seed, canary);
	kill(canary, SIGKILL);
	EXPECT_TRUE(killed_by(wait_for(canary), SIGKILL));

	for_each_action(i)
		printf("# %-16s %10lu tried %10lu agreed\n",
		       first_action[i].name, tally->tried[i], tally->agreed[i]);
	fflush(stdout);
	EXPECT_TRUE(every_action_has_worked());
}

TEST_HARNESS_MAIN

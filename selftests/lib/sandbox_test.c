// SPDX-License-Identifier: GPL-2.0-only
/* In a sandbox allocation goes on, and nothing is printed. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "selftests/harness.h"
#include "workload.h"

/* Gives @calls one verdict, and all other system calls another. */
static void filter(const int *calls, size_t count, int listed, int others)
{
	struct sock_filter code[32] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
	};
	struct sock_fprog program = { count + 3, code };

	for (size_t i = 0; i < count; i++)
		code[1 + i] = (struct sock_filter)
			BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], count - i, 0);
	code[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET, others);
	code[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void make_fail(int call)
{
	filter(&call, 1, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
}

static void allow_only_mallocs_calls(void)
{
	static const int calls[] = {
		SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect,
		SYS_madvise, SYS_futex,
		/* The test's own. */
		SYS_write, SYS_exit_group, SYS_clone, SYS_wait4,
		SYS_ioctl,	/* only for the back end of that name */
	};
	bool by_ioctl = !strcmp(getenv("KSPAN_BACKEND"), "ioctl");

	filter(calls, LENGTH(calls) - !by_ioctl, SECCOMP_RET_ALLOW,
	       SECCOMP_RET_KILL_PROCESS);
}

SCENARIO(plain)
{
	exercise_heap();
}

/* Blocks from before the sandbox must stay whole, and be freed, inside it. */
#define IN_MID_RUN(...) do {						\
	struct link *chain = chain_make(2 * MiB, 1 * MiB, 'm');		\
									\
	burst(4 * MiB);							\
	__VA_ARGS__;							\
	exercise_heap();						\
	chain_free(chain, 'm');						\
	exercise_heap();						\
} while (0)

FRESH_TEST(seccomp_kills_all_but_mallocs_calls)
{
	pid_t child;

	IN_MID_RUN(allow_only_mallocs_calls());
	child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (child)
		CHECK(!wait_for(child));
	else
		exercise_heap();
}

FRESH_TEST(madvise_fails_in_mid_run)
{
	IN_MID_RUN(make_fail(SYS_madvise));
}

FRESH_TEST(mremap_and_ioctl_fail_in_mid_run)
{
	IN_MID_RUN(make_fail(SYS_mremap), make_fail(SYS_ioctl));
}

TEST(madvise_fails_from_the_start)
{
	make_fail(SYS_madvise);
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(plain)));
}

TEST(dev_proc_and_sys_are_empty)
{
	const char *self = own_path();

	if (unshare(CLONE_NEWNS))
		SKIP(return, "needs root");
	ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("none", "/dev", "tmpfs", 0, NULL));
	ASSERT_EQ(0, mount("none", "/proc", "tmpfs", 0, NULL));
	ASSERT_EQ(0, mount("none", "/sys", "tmpfs", 0, NULL));
	EXPECT_TRUE(quiet_success(run_program(self,
					      SETTINGS("SCENARIO=plain"))));
}

SCENARIO(jailed)
{
	IN_MID_RUN(CHECK(!chroot(".")), become_user(NOBODY));
	CHECK(!IN_CHILD(exercise_heap()));
}

TEST(chroot_and_a_change_of_user_in_mid_run)
{
	if (geteuid())
		SKIP(return, "needs root");
	EXPECT_TRUE(quiet_success(RUN_SCENARIO(jailed)));
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>

#include "kmod/dev/process.h"
#include "kmod/dev/registry.h"

/* One lock covers both results, so that no exec comes between them. */
static struct heap *find_heap(struct task_struct *task, bool *dumpable)
{
	struct task_struct *thread;
	struct heap *heap = NULL;
	bool found = false;

	/* The first thread may have exited; a vfork() child only borrows. */
	for_each_thread(task, thread) {
		task_lock(thread);
		found = thread->mm;
		if (found && !(thread->flags & PF_KTHREAD) &&
		    !thread->vfork_done) {
			heap = registry_find(thread->mm);
			*dumpable = task_is_dumpable(thread);
		}
		task_unlock(thread);
		if (found)
			break;
	}
	return heap;
}

struct heap *process_heap(struct task_struct *task)
{
	bool dumpable;

	return find_heap(task, &dumpable);
}

static bool describe(struct process *process, struct pid *pid)
{
	struct task_struct *task = pid_task(pid, PIDTYPE_TGID);

	if (!task)
		return false;

	process->uid = task_uid(task);
	process->euid = task_euid(task);
	/* Pairs with commit_creds(), which lowers dumpability first. */
	smp_rmb();
	process->heap = find_heap(task, &process->dumpable);
	if (!process->heap)
		return false;

	process->pid = get_pid(pid);
	get_task_comm(process->name, task);
	return true;
}

bool process_next(struct process *process, struct pid_namespace *ns, pid_t from)
{
	for (;; from = process->number + 1) {
		struct pid *pid;
		bool found;

		rcu_read_lock();
		pid = find_ge_pid(from, ns);
		if (pid)
			process->number = pid_nr_ns(pid, ns);
		found = pid && describe(process, pid);
		rcu_read_unlock();
		if (found || !pid)
			return found;
		cond_resched();
	}
}

void process_put(struct process *process)
{
	put_pid(process->pid);
	heap_put(process->heap);
}

// SPDX-License-Identifier: GPL-2.0-only
/* Dropping other processes' idle pages on request. */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "kmod/dev/device.h"
#include "kmod/dev/process.h"
#include "kmod/heap/shelf.h"
#include "kmod/reclaim/worker.h"

/* Signal 0 asks both the credentials and the security modules. */
static int may_signal(struct pid *pid)
{
	int err = kill_pid(pid, 0, 0);

	return err == -EACCES ? -EPERM : err;
}

static void trim_heap(struct heap *heap, struct kspan_trim *trim)
{
	struct page_heap *pages = &heap->pages;
	u64 dropped;

	shelf_collect(heap);
	heap_lock(heap);
	page_age_condemn(&pages->age, &pages->cache, ULONG_MAX, DROP_TRIM);
	dropped = heap->dropped;
	heap_unlock(heap);

	worker_drain(donor_of(heap));

	heap_lock(heap);
	trim->dropped += heap->dropped - dropped;
	trim->due += pages_to_bytes(pages->age.due);
	heap_unlock(heap);
}

static int trim_one(struct kspan_trim *trim)
{
	struct pid *pid = find_get_pid(trim->pid);
	struct task_struct *task;
	struct heap *heap;
	int err;

	/* The heap first: the check then also covers an exec in between. */
	rcu_read_lock();
	task = pid_task(pid, PIDTYPE_PID);
	heap = task ? process_heap(task) : NULL;
	rcu_read_unlock();
	err = may_signal(pid);
	put_pid(pid);

	if (heap) {
		if (!err)
			trim_heap(heap, trim);
		heap_put(heap);
	}
	return err;
}

static int trim_all(struct kspan_trim *trim)
{
	struct pid_namespace *ns = task_active_pid_ns(current);
	struct process process = {};

	while (!fatal_signal_pending(current) &&
	       process_next(&process, ns, process.number + 1)) {
		if (!may_signal(process.pid))
			trim_heap(process.heap, trim);
		process_put(&process);
		cond_resched();
	}
	return 0;
}

int trim_ioctl(struct kspan_trim __user *user)
{
	struct kspan_trim trim = {};
	int err;

	if (copy_from_user(&trim, user, offsetof(struct kspan_trim, dropped)) ||
	    copy_to_user(user, &trim, sizeof(trim)))
		return -EFAULT;
	if (trim.pid < 0 || trim.flags)
		return -EINVAL;

	err = trim.pid ? trim_one(&trim) : trim_all(&trim);
	return copy_to_user(user, &trim, sizeof(trim)) ? -EFAULT : err;
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* From processes to heaps. A heap knows no pid, so none can go stale. */
#ifndef KSPAN_DEV_PROCESS_H
#define KSPAN_DEV_PROCESS_H

#include <linux/pid_namespace.h>
#include <linux/sched.h>

#include "kmod/heap/heap.h"

struct process {
	struct heap *heap;	/* counted */
	struct pid *pid;	/* counted */
	pid_t number;		/* in the namespace that was searched */
	kuid_t uid;
	kuid_t euid;
	bool dumpable;
	char name[TASK_COMM_LEN];
};

/* The counted heap of @task's process, or NULL. Needs RCU. */
struct heap *process_heap(struct task_struct *task);

/* Finds the first process of @ns, from pid @from on, that has a heap. */
bool process_next(struct process *process, struct pid_namespace *ns,
		  pid_t from);
void process_put(struct process *process);

#endif /* KSPAN_DEV_PROCESS_H */

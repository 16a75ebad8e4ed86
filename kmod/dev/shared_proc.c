// SPDX-License-Identifier: GPL-2.0-only
/*
 * A row's position is its heap's id and, in the lower half, its member's number
 * or zero. No heap is locked, so one that is stuck cannot hang a reader.
 */
#include <linux/cred.h>
#include <linux/limits.h>
#include <linux/proc_fs.h>
#include <linux/sched/signal.h>

#include "kmod/compat.h"
#include "kmod/dev/proc.h"
#include "kmod/shared/heap.h"

struct member_row {
	u32 number;
	pid_t pid;		/* zero if the reader may not see it */
	kuid_t uid;
	unsigned long held;
	char name[TASK_COMM_LEN];
};

/* The state of one open file. */
struct shared_reader {
	struct shared_heap *heap;	/* counted between start and stop */
	struct member_row member;	/* its number is zero in a heap's row */
	char path[PATH_MAX];
};

static bool next_member(struct seq_file *m, struct shared_heap *heap,
			unsigned long from, struct member_row *row)
{
	struct pid_namespace *ns = proc_pid_ns(file_inode(m->file)->i_sb);
	struct shared_member_info info;
	struct task_struct *task;

	cond_resched();
	if (!shared_member_next(&heap->spans.members, from, &info))
		return false;

	*row = (struct member_row){ .number = info.number, .held = info.held };
	rcu_read_lock();
	task = pid_task(info.pid, PIDTYPE_TGID);
	if (task && proc_may_see(m, task_uid(task), task_euid(task))) {
		row->pid = pid_nr_ns(info.pid, ns);
		row->uid = task_uid(task);
		get_task_comm(row->name, task);
	}
	rcu_read_unlock();
	put_pid(info.pid);
	return true;
}

static bool next_visible_member(struct seq_file *m, struct shared_heap *heap,
				unsigned long from, struct member_row *row)
{
	for (; next_member(m, heap, from, row); from = row->number + 1UL)
		if (row->pid)
			return true;
	return false;
}

/* A heap shows only with a member, which ties it to a user and a namespace. */
static void *start_rows(struct seq_file *m, loff_t *position)
{
	struct shared_reader *reader = m->private;
	u32 id = upper_32_bits(*position), from = lower_32_bits(*position);
	struct shared_heap *heap;

	for (; (heap = shared_heap_next(id)); from = 0) {
		if (heap->id != id)
			from = 0;
		if (next_visible_member(m, heap, from, &reader->member)) {
			if (!from)
				reader->member.number = 0;
			*position = (u64)heap->id << 32 | reader->member.number;
			reader->heap = heap;
			return reader;
		}
		id = heap->id + 1;
		shared_heap_put(heap);
	}
	return NULL;
}

static void stop_rows(struct seq_file *m, void *row)
{
	struct shared_reader *reader = row;

	if (reader)
		shared_heap_put(reader->heap);
}

static void show_heap(struct seq_file *m, struct shared_reader *reader)
{
	struct shared_spans *spans = &reader->heap->spans;
	struct inode *inode = file_inode(spans->file);
	/* Either figure may be a request behind the other. */
	unsigned long dirty = data_race(page_cache_dirty(&spans->cache));
	unsigned long held = READ_ONCE(spans->held), orphaned = held;
	const char *path = file_path(spans->file, reader->path, PATH_MAX);
	struct member_row row = {};

	while (next_member(m, reader->heap, row.number + 1UL, &row))
		orphaned -= min(orphaned, row.held);

	seq_printf(m, "heap %u %u %lu %lu %lu %lu %u ", reader->heap->id,
		   from_kuid_munged(seq_user_ns(m), inode->i_uid),
		   spans->chunks * KSPAN_CHUNK_SIZE, held * KSPAN_CHUNK_SIZE,
		   dirty * KSPAN_CHUNK_SIZE, orphaned * KSPAN_CHUNK_SIZE,
		   READ_ONCE(spans->members.present));
	proc_end_row(m, IS_ERR(path) ? "?" : path);
}

static int show_row(struct seq_file *m, void *row)
{
	struct shared_reader *reader = row;
	struct member_row *member = &reader->member;

	if (!member->number) {
		show_heap(m, reader);
		return 0;
	}
	seq_printf(m, "member %d %u %u %lu ", member->pid,
		   from_kuid_munged(seq_user_ns(m), member->uid),
		   member->number, member->held * KSPAN_CHUNK_SIZE);
	proc_end_row(m, member->name);
	return 0;
}

const struct proc_file shared_proc_file = {
	.name = "shared",
	.state_size = sizeof(struct shared_reader),
	.ops = { start_rows, stop_rows, proc_next_row, show_row },
};

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/proc_fs.h>
#include <linux/string_helpers.h>
#include <linux/xarray.h>

#include "kmod/dev/proc.h"
#include "kmod/dev/process.h"
#include "kmod/dev/registry.h"
#include "kmod/dev/usage.h"
#include "kmod/heap/events.h"
#include "kmod/reclaim/donor.h"
#include "kmod/reclaim/proof.h"

static const char *const field_names[NR_USAGE_FIELDS] = {
	[USAGE_MAPPED] = "mapped",
	[USAGE_HELD] = "held",
	[USAGE_LIVE] = "live",
	[USAGE_CACHED] = "cached",
	[USAGE_FREE] = "free",
	[USAGE_DIRTY] = "dirty",
	[USAGE_RELEASED] = "released",
	[USAGE_METADATA] = "metadata",
	[USAGE_KERNEL] = "kernel",
	[USAGE_ANON] = "anon",
	[USAGE_RSS] = "rss",
};

static const char *const event_names[NR_EVENTS] = {
	[EVENT_DROPPED + DROP_COLD] = "dropped_cold",
	[EVENT_DROPPED + DROP_DEMAND] = "dropped_demand",
	[EVENT_DROPPED + DROP_BUDGET] = "dropped_budget",
	[EVENT_DROPPED + DROP_PRESSURE] = "dropped_pressure",
	[EVENT_DROPPED + DROP_TRIM] = "dropped_trim",
	[EVENT_SKIPPED] = "skipped",
	[EVENT_COLLECTED] = "collected",
	[EVENT_REQUEST] = "requests",
	[EVENT_OVER_LIMIT] = "over_limit",
	[EVENT_SPLIT] = "huge_splits",
	[EVENT_PASS] = "passes",
};

struct opener {
	bool sees_all;
	long state[];
};

/* The state of each file but "shared". */
struct reader {
	struct process process;
	struct stats_copy copy;
};

struct totals {
	u64 processes;
	u64 bytes[NR_USAGE_FIELDS];
};

static struct opener *opener_of(struct seq_file *m)
{
	return container_of(m->private, struct opener, state);
}

/* Both must match: a set-user-ID program is not its caller's, nor its owner's. */
bool proc_may_see(struct seq_file *m, kuid_t uid, kuid_t euid)
{
	kuid_t opener = m->file->f_cred->euid;

	return opener_of(m)->sees_all ||
	       (uid_eq(opener, uid) && uid_eq(opener, euid));
}

void *proc_next_row(struct seq_file *m, void *row, loff_t *position)
{
	m->op->stop(m, row);
	cond_resched();
	++*position;
	return m->op->start(m, position);
}

void proc_end_row(struct seq_file *m, const char *name)
{
	seq_escape_str(m, name, ESCAPE_OCTAL | ESCAPE_NAP | ESCAPE_APPEND,
		       "\\ ");
	seq_putc(m, '\n');
}

static void add_heap(struct totals *totals, struct heap *heap,
		     struct reader *reader)
{
	struct usage usage;

	usage_read(heap, &reader->copy, &usage);
	totals->processes++;
	for (int i = 0; i < NR_USAGE_FIELDS; i++)
		totals->bytes[i] += usage.bytes[i];
	cond_resched();
}

static void put_header(struct seq_file *m, const char *left, const char *right)
{
	seq_puts(m, left);
	for (int i = 0; i < NR_USAGE_FIELDS; i++)
		seq_printf(m, " %s", field_names[i]);
	seq_printf(m, "%s\n", right);
}

static void put_numbers(struct seq_file *m, const u64 *numbers, int count)
{
	for (int i = 0; i < count; i++)
		seq_put_decimal_ull(m, " ", numbers[i]);
}

/* The next process that the opener may see, in the namespace of this mount. */
static bool next_visible(struct seq_file *m, pid_t from)
{
	struct pid_namespace *ns = proc_pid_ns(file_inode(m->file)->i_sb);
	struct reader *reader = m->private;
	struct process *process = &reader->process;

	for (; process_next(process, ns, from); from = process->number + 1) {
		if (proc_may_see(m, process->uid, process->euid))
			return true;
		process_put(process);
		cond_resched();
	}
	return false;
}

static int show_stats(struct seq_file *m, void *unused)
{
	struct registry_cursor cursor = {};
	struct totals totals = {};
	unsigned long active = 0;
	struct heap *heap;

	registry_reap();
	while ((heap = registry_next(&cursor))) {
		add_heap(&totals, heap, m->private);
		active += donor_is_active(donor_of(heap));
		heap_put(heap);
	}

	proof_show(m);
	seq_printf(m, "processes %llu\n", totals.processes);
	seq_printf(m, "watched %lu\n", active);
	for (int i = 0; i < NR_USAGE_FIELDS; i++)
		seq_printf(m, "%s %llu\n", field_names[i], totals.bytes[i]);
	for (int i = 0; i < NR_EVENTS; i++)
		seq_printf(m, "%s %llu\n", event_names[i], event_total(i));
	return 0;
}

static int add_to_user(struct xarray *users, struct seq_file *m)
{
	struct reader *reader = m->private;
	uid_t uid = from_kuid_munged(seq_user_ns(m), reader->process.uid);
	struct totals *totals = xa_load(users, uid);

	if (!totals) {
		totals = kzalloc(sizeof(*totals), GFP_KERNEL_ACCOUNT);
		if (!totals || xa_insert(users, uid, totals, GFP_KERNEL)) {
			kfree(totals);
			return -ENOMEM;
		}
	}
	add_heap(totals, reader->process.heap, reader);
	return 0;
}

static int show_users(struct seq_file *m, void *unused)
{
	struct process *process = &((struct reader *)m->private)->process;
	struct totals *totals;
	struct xarray users;
	unsigned long uid;
	int err = 0;

	xa_init_flags(&users, XA_FLAGS_ACCOUNT);
	for (pid_t from = 1; !err && next_visible(m, from);
	     from = process->number + 1) {
		err = add_to_user(&users, m);
		process_put(process);
	}

	put_header(m, "uid processes", "");
	xa_for_each(&users, uid, totals) {
		seq_printf(m, "%lu %llu", uid, totals->processes);
		put_numbers(m, totals->bytes, NR_USAGE_FIELDS);
		seq_putc(m, '\n');
		kfree(totals);
	}
	xa_destroy(&users);
	return err;
}

static int show_process(struct seq_file *m, void *row)
{
	struct reader *reader = m->private;
	struct process *process = row;
	struct usage usage;

	if (row == SEQ_START_TOKEN) {
		put_header(m, "pid uid", " limit requests dropped name");
		return 0;
	}

	usage_read(process->heap, &reader->copy, &usage);
	seq_printf(m, "%d %u", process->number,
		   from_kuid_munged(seq_user_ns(m), process->uid));
	put_numbers(m, usage.bytes, NR_USAGE_FIELDS);
	seq_printf(m, " %llu %llu %llu ", usage.limit, usage.requests,
		   usage.dropped);
	proc_end_row(m, process->name);
	return 0;
}

static int show_classes(struct seq_file *m, void *row)
{
	struct reader *reader = m->private;
	const struct stats_copy *copy = &reader->copy;
	struct process *process = row;
	struct usage usage;

	if (row == SEQ_START_TOKEN) {
		seq_puts(m, "pid size live cached\n");
		return 0;
	}

	/* Such detail can betray a secret, so it is as guarded as smaps. */
	if (!opener_of(m)->sees_all && !process->dumpable)
		return 0;
	if (!usage_read(process->heap, &reader->copy, &usage))
		return 0;

	for (int i = 0; i < KSPAN_LEDGER_CLASSES; i++) {
		struct class_usage class =
			usage_of_class(copy, i, &usage.bytes[USAGE_HELD]);

		if (class.live || class.cached)
			seq_printf(m, "%d %u %llu %llu\n", process->number,
				   copy->ledger.block_size[i], class.live,
				   class.cached);
	}
	return 0;
}

/* A row's position is its pid, so that a read resumes without a search. */
static void *start_rows(struct seq_file *m, loff_t *position)
{
	struct reader *reader = m->private;

	if (!*position)
		return SEQ_START_TOKEN;
	if (*position > PID_MAX_LIMIT || !next_visible(m, *position))
		return NULL;
	*position = reader->process.number;
	return &reader->process;
}

static void stop_rows(struct seq_file *m, void *row)
{
	if (row && row != SEQ_START_TOKEN)
		process_put(row);
}

/* A file of one record. */
static void *start_once(struct seq_file *m, loff_t *position)
{
	return *position ? NULL : SEQ_START_TOKEN;
}

#define READER_FILE(name, start, show) \
	(&(const struct proc_file){ name, sizeof(struct reader), \
				    { start, stop_rows, proc_next_row, show } })

static const struct proc_file *const files[] = {
	READER_FILE("stats", start_once, show_stats),
	READER_FILE("users", start_once, show_users),
	READER_FILE("procs", start_rows, show_process),
	READER_FILE("classes", start_rows, show_classes),
	&shared_proc_file,
};

static int open_file(struct inode *inode, struct file *file)
{
	const struct proc_file *kind = pde_data(inode);
	struct opener *opener = kvzalloc(sizeof(*opener) + kind->state_size,
					 GFP_KERNEL_ACCOUNT);
	int err = opener ? seq_open(file, &kind->ops) : -ENOMEM;

	if (err) {
		kvfree(opener);
		return err;
	}
	opener->sees_all = uid_eq(current_euid(), GLOBAL_ROOT_UID) ||
			   ns_capable_noaudit(&init_user_ns, CAP_SYS_PTRACE);
	((struct seq_file *)file->private_data)->private = opener->state;
	return 0;
}

static int release_file(struct inode *inode, struct file *file)
{
	kvfree(opener_of(file->private_data));
	return seq_release(inode, file);
}

static const struct proc_ops file_ops = {
	.proc_open = open_file,
	.proc_read_iter = seq_read_iter,
	.proc_lseek = seq_lseek,
	.proc_release = release_file,
};

void kspan_proc_exit(void)
{
	remove_proc_subtree(KBUILD_MODNAME, NULL);
}

int kspan_proc_init(void)
{
	struct proc_dir_entry *directory = proc_mkdir(KBUILD_MODNAME, NULL);

	if (!directory)
		return -ENOMEM;

	for (int i = 0; i < ARRAY_SIZE(files); i++) {
		if (!proc_create_data(files[i]->name, 0444, directory, &file_ops,
				      (void *)files[i])) {
			kspan_proc_exit();
			return -ENOMEM;
		}
	}
	return 0;
}

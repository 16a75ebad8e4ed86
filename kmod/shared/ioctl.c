// SPDX-License-Identifier: GPL-2.0-only
/* The descriptor of a shared heap: all that callers say is checked here. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/shared/heap.h"

/* The fields of a request, and the parts of its run. */
#define USES_MEMBER	BIT(0)
#define USES_FIRST	BIT(1)
#define USES_LENGTH	BIT(2)
#define USES_DIRTY	BIT(3)
#define USES_RUNS	BIT(4)
#define USES_SPAN	(USES_MEMBER | USES_FIRST | USES_LENGTH)

static const u8 fields_used[] = {
	[KSPAN_SHARED_QUERY] = 0,
	[KSPAN_SHARED_PROBE] = USES_MEMBER,
	[KSPAN_SHARED_LOAD] = USES_FIRST | USES_LENGTH | USES_RUNS,
	[KSPAN_SHARED_GET] = USES_MEMBER | USES_LENGTH,
	[KSPAN_SHARED_PUT] = USES_SPAN | USES_DIRTY,
	[KSPAN_SHARED_SEIZE] = USES_SPAN,
	[KSPAN_SHARED_ADOPT] = USES_SPAN,
	[KSPAN_SHARED_LIST] = USES_MEMBER | USES_FIRST | USES_RUNS,
	[KSPAN_SHARED_TRIM] = USES_MEMBER,
};

static bool well_formed(const struct kspan_shared_request *request,
			unsigned long chunks)
{
	u64 run = request->run;
	unsigned int given = (request->member ? USES_MEMBER : 0) |
			     (kspan_run_first(run) ? USES_FIRST : 0) |
			     (kspan_run_pages(run) ? USES_LENGTH : 0) |
			     (kspan_run_state(run) ? USES_DIRTY : 0) |
			     (request->runs || request->count ? USES_RUNS : 0);
	unsigned int used;

	if (request->command >= ARRAY_SIZE(fields_used))
		return false;
	used = fields_used[request->command];
	return !(given & ~used) && !(used & ~given & USES_LENGTH) &&
	       kspan_run_state(run) <= KSPAN_DIRTY &&
	       kspan_run_end(run) <= chunks &&
	       request->count <= KSPAN_BATCH_MAX;
}

static int read_runs(const struct kspan_shared_request *request, u64 *runs)
{
	u64 from = kspan_run_first(request->run);

	if (copy_from_user(runs, u64_to_user_ptr(request->runs),
			   request->count * sizeof(*runs)))
		return -EFAULT;

	for (unsigned int i = 0; i < request->count; i++) {
		if (kspan_run_first(runs[i]) < from ||
		    !kspan_run_pages(runs[i]) || kspan_run_state(runs[i]))
			return -EINVAL;
		from = kspan_run_end(runs[i]);
	}
	return from <= kspan_run_end(request->run) ? 0 : -EINVAL;
}

static int serve_member(struct shared_spans *spans,
			struct kspan_shared_request *request, u64 *runs)
{
	u32 member = request->member;

	if (!shared_member_is_caller(&spans->members, member))
		return -EPERM;
	if (spans->loaded < spans->chunks)
		return -EAGAIN;

	switch (request->command) {
	case KSPAN_SHARED_GET:
		return shared_spans_get(spans, member, &request->run);
	case KSPAN_SHARED_PUT:
		return shared_spans_put(spans, member, request->run);
	case KSPAN_SHARED_SEIZE:
		return shared_spans_seize(spans, member, request->run, false);
	case KSPAN_SHARED_ADOPT:
		return shared_spans_seize(spans, member, request->run, true);
	case KSPAN_SHARED_LIST:
		request->done = shared_spans_list(spans, member,
						  kspan_run_first(request->run),
						  runs, request->count);
		return 0;
	default:
		shared_spans_trim(spans, true);
		return 0;
	}
}

static int dispatch(struct shared_spans *spans,
		    struct kspan_shared_request *request, u64 *runs)
{
	switch (request->command) {
	case KSPAN_SHARED_QUERY:
		return 0;
	case KSPAN_SHARED_PROBE:
		return shared_member_present(&spans->members, request->member) ?
		       0 : -ESRCH;
	case KSPAN_SHARED_LOAD:
		return shared_spans_load(spans, request->run, runs,
					 request->count);
	default:
		return serve_member(spans, request, runs);
	}
}

static int serve(struct shared_heap *heap, struct kspan_shared_request *request,
		 u64 *runs)
{
	struct shared_spans *spans = &heap->spans;
	int err;

	if (request->command == KSPAN_SHARED_LOAD) {
		err = read_runs(request, runs);
		if (err)
			return err;
	}
	if (mutex_lock_killable(&heap->lock))
		return -EINTR;

	request->done = 0;
	shared_lru_follow(&heap->lru, shared_spans_gfp(spans));
	err = dispatch(spans, request, runs);
	if (err == -ENOMEM && page_cache_dirty(&spans->cache)) {
		shared_spans_trim(spans, true);
		err = dispatch(spans, request, runs);
	}
	request->loaded = spans->loaded;
	request->held = spans->held;
	request->dirty = page_cache_dirty(&spans->cache);
	request->members = READ_ONCE(spans->members.present);
	request->departures = READ_ONCE(spans->members.departures);
	shared_heap_unlock(heap);
	return err;
}

static long shared_ioctl(struct file *file, unsigned int command,
			 unsigned long argument)
{
	struct shared_heap *heap = file->private_data;
	void __user *user = (void __user *)argument;
	struct kspan_shared_request request;
	u64 *runs;
	int err;

	if (command != KSPAN_IOC_SHARED_REQUEST)
		return -ENOTTY;
	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	if (!well_formed(&request, heap->spans.chunks))
		return -EINVAL;

	runs = kmalloc_array(request.count, sizeof(*runs), GFP_KERNEL_ACCOUNT);
	if (!runs)
		return -ENOMEM;
	err = serve(heap, &request, runs);
	if (!err && (copy_to_user(user, &request, sizeof(request)) ||
		     (request.done &&
		      copy_to_user(u64_to_user_ptr(request.runs), runs,
				   request.done * sizeof(*runs)))))
		err = -EFAULT;
	kfree(runs);
	return err;
}

static int shared_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct shared_heap *heap = file->private_data;

	return shared_members_join(&heap->spans.members, vma);
}

static int shared_release(struct inode *inode, struct file *file)
{
	shared_heap_detach(file->private_data);
	return 0;
}

static const struct file_operations shared_ops = {
	.owner = THIS_MODULE,
	.release = shared_release,
	.unlocked_ioctl = shared_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = shared_mmap,
};

/* The caller must itself be able to punch every hole that the module may. */
static int check_file(struct file *file,
		      const struct kspan_shared_attach *range)
{
	struct inode *inode = file_inode(file);
	u64 size = i_size_read(inode);

	if (!(file->f_mode & FMODE_READ) || !(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (!S_ISREG(inode->i_mode) || inode->i_sb->s_magic != TMPFS_MAGIC)
		return -EMEDIUMTYPE;
	if (!range->chunks || range->chunks > KSPAN_SHARED_MAX_CHUNKS ||
	    range->offset % KSPAN_CHUNK_SIZE || range->offset > size ||
	    range->chunks > (size - range->offset) >> KSPAN_CHUNK_SHIFT)
		return -EINVAL;
	return 0;
}

/* The caller's own description may bear locks, which must die with it. */
static struct file *reopen(const struct kspan_shared_attach *range)
{
	const int flags = O_RDWR | O_LARGEFILE | O_NONBLOCK;
	struct file *file = fget(range->fd), *own;
	int err;

	if (!file)
		return ERR_PTR(-EBADF);
	err = check_file(file, range);
	own = err ? ERR_PTR(err) : dentry_open(&file->f_path, flags,
					       file->f_cred);
	fput(file);
	return own;
}

int shared_attach_ioctl(const struct kspan_shared_attach __user *user)
{
	struct kspan_shared_attach range;
	struct shared_heap *heap;
	struct file *file;
	int fd;

	if (copy_from_user(&range, user, sizeof(range)))
		return -EFAULT;
	file = reopen(&range);
	if (IS_ERR(file))
		return PTR_ERR(file);
	heap = shared_heap_attach(file, &range);
	fput(file);
	if (IS_ERR(heap))
		return PTR_ERR(heap);

	fd = anon_inode_getfd("[kspan-shared]", &shared_ops, heap,
			      O_RDWR | O_CLOEXEC);
	if (fd < 0)
		shared_heap_detach(heap);
	return fd;
}

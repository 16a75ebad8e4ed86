// SPDX-License-Identifier: GPL-2.0-only
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/slab.h>

#include "kmod/dev/device.h"
#include "kmod/dev/registry.h"
#include "kmod/dev/request.h"
#include "kmod/shared/heap.h"

static int device_open(struct inode *inode, struct file *file)
{
	struct ties *ties = kmalloc(sizeof(*ties), GFP_KERNEL_ACCOUNT);

	if (!ties)
		return -ENOMEM;
	INIT_LIST_HEAD(&ties->list);
	file->private_data = ties;
	return 0;
}

static int device_release(struct inode *inode, struct file *file)
{
	registry_untie(file->private_data);
	kfree(file->private_data);
	return 0;
}

static int request_ioctl(struct ties *ties, struct kspan_request __user *user)
{
	void __user *reply = (void __user *)user + REPLY_OFFSET;
	struct kspan_request request = {};
	struct heap *heap;
	int err;

	/* Fail now, not once pages have changed hands. */
	if (copy_from_user(&request, user, REPLY_OFFSET) ||
	    fault_in_writeable(reply, REPLY_SIZE))
		return -EFAULT;

	heap = registry_tie(ties);
	err = PTR_ERR_OR_ZERO(heap);
	if (!err) {
		err = request_serve(heap, &request);
		heap_put(heap);
	}
	return write_user(reply, (void *)&request + REPLY_OFFSET, REPLY_SIZE) ?:
	       err;
}

static long device_ioctl(struct file *file, unsigned int command,
			 unsigned long argument)
{
	void __user *user = (void __user *)argument;

	switch (command) {
	case KSPAN_IOC_REQUEST:
		return request_ioctl(file->private_data, user);
	case KSPAN_IOC_TRIM:
		return trim_ioctl(user);
	case KSPAN_IOC_SHARED_ATTACH:
		return shared_attach_ioctl(user);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations device_ops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = doorbell_mmap,
	.fadvise = doorbell_fadvise,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &device_ops,
	.mode = 0666,
};

int kspan_device_init(void)
{
	return misc_register(&device);
}

void kspan_device_exit(void)
{
	misc_deregister(&device);
}

// SPDX-License-Identifier: MIT
#include <fcntl.h>

#include "device.h"
#include "mailbox.h"
#include "os.h"
#include "size_class.h"

static void *doorbell;
static long ioctl_fd = -1;

bool device_attach(bool for_ioctl)
{
	long fd = os_call(SYS_openat, AT_FDCWD, (long)KSPAN_DEVICE,
			  O_RDWR | O_CLOEXEC);
	long addr;

	if (fd < 0)
		return false;

	mailbox->magic = KSPAN_MAILBOX_MAGIC;
	for_each_class(class)
		mailbox->ledger.block_size[class] = size_class_bytes(class);

	addr = os_call(SYS_mmap, 0, os_page_size(), PROT_NONE, MAP_PRIVATE, fd,
		       (long)mailbox);
	if (addr >= 0) {
		doorbell = (void *)addr;
		if (for_ioctl)
			ioctl_fd = os_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC,
					   FIRST_OWN_FD);
	}
	os_call(SYS_close, fd);
	return doorbell;
}

/* The doorbell stays, so that the module still drops the pages it has. */
void device_abandon(void)
{
	__atomic_store_n(&mailbox->magic, 0, __ATOMIC_SEQ_CST);
}

int device_ring(struct kspan_request *request)
{
	mailbox->request = *request;
	mailbox->asked++;
	os_advise(doorbell, 1, MADV_WILLNEED);
	if (mailbox->answered != mailbox->asked)
		return -ENOANSWER;

	*request = mailbox->request;
	return -(int)mailbox->error;
}

int device_ioctl(struct kspan_request *request)
{
	int err;

	/* The number may by now be another file's, which leaves this be. */
	request->traits = ~0ULL;
	err = os_call(SYS_ioctl, ioctl_fd, KSPAN_IOC_REQUEST, (long)request);
	return request->traits == ~0ULL ? -ENOANSWER : err;
}

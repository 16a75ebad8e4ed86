// SPDX-License-Identifier: MIT
#include <fcntl.h>

#include "libshim/backend/device.h"
#include "libshim/backend/mailbox.h"
#include "libshim/base/os.h"
#include "libshim/base/size_class.h"

static long ioctl_fd = -1;

/* Far below the arenas, which lie near this library, so that it forks first. */
static long map_doorbell(long fd)
{
	return os_call(SYS_mmap, (unsigned long)&ioctl_fd / 2, sizeof(*mailbox),
		       PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

bool device_attach(bool for_ioctl)
{
	long fd = os_call(SYS_openat, AT_FDCWD, (long)KSPAN_DEVICE,
			  O_RDWR | O_CLOEXEC);
	long addr;

	if (fd < 0)
		return false;
	addr = map_doorbell(fd);
	if (addr >= 0 && for_ioctl)
		ioctl_fd = os_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC,
				   FIRST_OWN_FD);
	os_call(SYS_close, fd);
	if (addr < 0)
		return false;

	mailbox = (void *)addr;
	mailbox->magic = KSPAN_MAILBOX_MAGIC;
	for_each_class(class)
		mailbox->ledger.block_size[class] = size_class_bytes(class);
	return true;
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
	os_advise(mailbox, 1, MADV_WILLNEED);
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

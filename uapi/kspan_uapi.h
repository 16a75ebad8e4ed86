/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The contract between /dev/kspan and its callers.
 *
 * A heap belongs to an address space. Its memory is ordinary private anonymous
 * memory, which the process maps and then adds as arenas. Each page of an
 * arena is held by the process or free in the module's page cache. The module
 * may drop the contents of a free page at any time and never touches a held
 * one; a free page becomes held again only in the reply to a request.
 *
 * The heap lives as long as a doorbell of that address space, or a descriptor
 * that has made a request from it. fork() copies it along with the doorbell;
 * without a doorbell, a child starts with an empty heap.
 */
#ifndef _UAPI_KSPAN_H
#define _UAPI_KSPAN_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KSPAN_DEVICE		"/dev/kspan"

/* Addresses and lengths count 8 KiB pages, whatever the CPU's page size. */
#define KSPAN_PAGE_SHIFT	13
#define KSPAN_PAGE_SIZE		(1UL << KSPAN_PAGE_SHIFT)
#define KSPAN_PAGE_BITS		35
#define KSPAN_PAGE_LIMIT	(1ULL << KSPAN_PAGE_BITS)

/* The length of a huge page, which here means any aligned 2 MiB. */
#define KSPAN_BLOCK_PAGES	256UL

/*
 * A run of pages is one word, so that it can change hands atomically: from the
 * top, 35 bits of first page, 27 of length and 2 of state. Runs sort by
 * address, and zero is no run.
 */
#define KSPAN_RUN_MAX_PAGES	((1UL << 27) - 1)

enum kspan_state {
	KSPAN_CLEAN,	/* reads as zero and takes no memory */
	KSPAN_DIRTY,	/* may hold anything; is dropped once it goes cold */
	KSPAN_SPARED,	/* dirty, but dropped only by pressure or a trim */
	KSPAN_ZEROED,	/* reads as zero but may take memory; put as dirty */
};

static inline __u64 kspan_run(__u64 first, __u64 pages, enum kspan_state state)
{
	return first << 29 | pages << 2 | state;
}

static inline __u64 kspan_run_first(__u64 run)
{
	return run >> 29;
}

static inline __u64 kspan_run_pages(__u64 run)
{
	return run >> 2 & KSPAN_RUN_MAX_PAGES;
}

static inline __u64 kspan_run_end(__u64 run)
{
	return kspan_run_first(run) + kspan_run_pages(run);
}

static inline enum kspan_state kspan_run_state(__u64 run)
{
	return (enum kspan_state)(run & 3);
}

/**
 * enum kspan_command - what a request asks for
 * @KSPAN_QUERY: Nothing but the reply's figures. With KSPAN_F_KEEP, only
 *	pressure or a trim takes the heap's last @pages dirty pages from now on.
 * @KSPAN_ADD: Make the range an arena, free and clean or, with KSPAN_F_HELD,
 *	held. EEXIST if it overlaps an arena.
 * @KSPAN_REMOVE: Cut the range, which must be held, out of the arenas. Do this
 *	before unmapping it.
 * @KSPAN_GET: Hand out runs of at least @pages each, until they total @wanted.
 *	They are all dirty or, if no dirty span fits and KSPAN_F_DIRTY is not
 *	set, one clean run, which stops at the first huge page boundary that
 *	gives @pages. ENOSPC if nothing fits.
 *	With KSPAN_F_JOIN there may instead be several runs that touch, clean
 *	and dirty, and have @pages only together.
 *	With KSPAN_F_UNMAP, which overrides the other flags, there is one run:
 *	a span of @pages and free pages that touch it, dirty if any of them is.
 *	It is to be unmapped, so it counts neither as demand nor as reuse.
 * @KSPAN_TAKE: Hand out the free pages of the range, from its start, clean and
 *	dirty alike. There may be none, and the range may leave the arenas.
 * @KSPAN_PUT: Take back runs, given in ascending order. A run may be any held
 *	pages, however they were handed out.
 * @KSPAN_RELEASE: Hand out dirty runs that are due to be dropped. KSPAN_F_TRIM
 *	first makes all but @pages due; so does KSPAN_F_EXCESS, which spares
 *	what cold would. The caller drops them with madvise() and puts them back
 *	clean, or spared where that failed. Repeat while @due is not zero.
 */
enum kspan_command {
	KSPAN_QUERY,
	KSPAN_ADD,
	KSPAN_REMOVE,
	KSPAN_GET,
	KSPAN_TAKE,
	KSPAN_PUT,
	KSPAN_RELEASE,
};

#define KSPAN_F_HELD		(1U << 0)	/* for KSPAN_ADD */
#define KSPAN_F_DIRTY		(1U << 1)	/* for KSPAN_GET */
#define KSPAN_F_TRIM		(1U << 2)	/* for KSPAN_RELEASE */
#define KSPAN_F_JOIN		(1U << 3)	/* for KSPAN_GET */
#define KSPAN_F_UNMAP		(1U << 4)	/* for KSPAN_GET */
#define KSPAN_F_KEEP		(1U << 5)	/* for KSPAN_QUERY */
#define KSPAN_F_EXCESS		(1U << 6)	/* for KSPAN_RELEASE */

/*
 * The module drops this heap's pages itself. Any reply may change that: it does
 * not while the process has pinned memory, or free pages that are sealed or
 * under a userfaultfd or a protection key.
 */
#define KSPAN_TRAIT_ZAP		(1U << 0)

#define KSPAN_BATCH_MAX		128

/**
 * struct kspan_request - one request, by either entry
 * @command: An enum kspan_command.
 * @flags: Any KSPAN_F_* flags of that command.
 * @first: First page of the range; ADD, REMOVE and TAKE.
 * @pages: Length of the range, the least length of a run for GET, or the pages
 *	to keep, which may be none.
 * @wanted: Pages wanted in all, at least @pages; GET.
 * @runs: Address of an array of runs; GET, TAKE, PUT and RELEASE.
 * @count: Length of that array, from 1 to KSPAN_BATCH_MAX.
 * @done: Reply: how many runs were handed out or taken back.
 * @traits: Reply: KSPAN_TRAIT_* flags.
 * @due: Reply: pages that KSPAN_RELEASE would like dropped.
 * @dirty: Reply: dirty and spared pages in the page cache.
 * @clean: Reply: clean pages in the page cache.
 * @earned: Reply: the working set, pages that the heap reuses at once.
 *
 * Fields that the command does not use must be zero; reply fields are ignored
 * on entry. Lengths run from 1 to KSPAN_RUN_MAX_PAGES, and ranges end at or
 * before KSPAN_PAGE_LIMIT.
 *
 * These errors change nothing:
 *   EINVAL  a field is out of range or not zero, or runs are out of order
 *   EFAULT  the request or its runs cannot be read or written
 *   ENXIO   a page is in no arena
 *   EEXIST  a page is already free, or already in an arena
 *   ENOSPC  no fitting span was found: add an arena
 *   EDQUOT  the user or the machine would hold more than its limit
 * After these a PUT has still taken back its first @done runs:
 *   ENOMEM  the kernel is out of memory
 *   E2BIG   the heap or its user has reached a limit on kernel memory
 */
struct kspan_request {
	__u32 command;
	__u32 flags;
	__u64 first;
	__u32 pages;
	__u32 wanted;
	__u64 runs;
	__u32 count;
	__u32 done;
	__u64 traits;
	__u64 due;
	__u64 dirty;
	__u64 clean;
	__u64 earned;
};

/* The first entry. Other ioctl numbers get ENOTTY. */
#define KSPAN_IOC_MAGIC		0xB9
#define KSPAN_IOC_REQUEST	_IOWR(KSPAN_IOC_MAGIC, 0, struct kspan_request)

/**
 * struct kspan_trim - drop idle pages now, of whatever age
 * @pid: The process, or zero for all that the caller may signal.
 * @flags: Must be zero.
 * @dropped: Reply: bytes dropped.
 * @due: Reply: bytes left for their owners to drop at their next request; all
 *	of them, without KSPAN_TRAIT_ZAP.
 *
 * A process that has no heap has nothing to drop. Errors are EINVAL, EFAULT,
 * ESRCH if there is no such process, and EPERM if the caller may not signal it.
 */
struct kspan_trim {
	__s32 pid;
	__u32 flags;
	__u64 dropped;
	__u64 due;
};

#define KSPAN_IOC_TRIM		_IOWR(KSPAN_IOC_MAGIC, 1, struct kspan_trim)

/* A process may spread its threads over shards, each with a shelf. */
#define KSPAN_SHARDS		16
#define KSPAN_SHELF_SLOTS	512

/**
 * struct kspan_shelf - puts that the process may still take back
 * @slots: Runs of held pages that the process has no use for, or zero.
 *
 * Both sides empty a slot by atomic exchange, and the run belongs to the side
 * that got it. What the module gets it treats as a put, so pages on the shelf
 * cost no request to reuse and are still taken from a process that sleeps. A
 * run that is not a valid put is discarded.
 */
struct kspan_shelf {
	__u64 slots[KSPAN_SHELF_SLOTS];
} __attribute__((aligned(4096)));

#define KSPAN_LEDGER_CLASSES	112

/**
 * struct kspan_tally - the stats of one size class in one shard
 * @spans: Bytes of its spans.
 * @out: Bytes of its blocks that are live or in a thread cache.
 */
struct kspan_tally {
	__u64 spans;
	__u64 out;
};

/**
 * struct kspan_ledger - stats: what the process says it does with its pages
 * @metadata: Bytes of the allocator's own tables.
 * @limit: The process's own limit in bytes, or zero.
 * @block_size: Of each class; zero if there is no such class.
 * @in_threads: Bytes of each class in thread caches, as last sampled.
 * @tally: By shard and class.
 *
 * The module reads this for /proc only, and clamps it to what is held. Held
 * pages that are neither in @tally nor on the shelf count as live.
 */
struct kspan_ledger {
	__u64 metadata;
	__u64 limit;
	__u32 block_size[KSPAN_LEDGER_CLASSES];
	__u64 in_threads[KSPAN_LEDGER_CLASSES];
	struct kspan_tally tally[KSPAN_SHARDS][KSPAN_LEDGER_CLASSES]
		__attribute__((aligned(64)));
};

#define KSPAN_MAILBOX_MAGIC	0x326e6170736bULL	/* "kspan2" */

/**
 * struct kspan_mailbox - the second entry, which needs no descriptor
 * @magic: KSPAN_MAILBOX_MAGIC, which also versions this layout.
 * @shards: How many of @shelves, and rows of the stats, are in use.
 * @watched: Nonzero while the module will come to look at the shelves. Each
 *	request sets it, given KSPAN_TRAIT_ZAP. The module clears it before its
 *	last look, so whoever fills a slot and then finds it zero must make a
 *	request.
 * @unused: Ignored; keeps requests out of the cache line above.
 * @asked: Raised by one for each request.
 * @answered: Set to @asked once @error and the reply are written.
 * @error: Zero or a positive errno.
 * @request: As for the ioctl.
 * @ledger: The stats, read whenever /proc is.
 * @shelves: By shard. The module leaves them alone once @magic is cleared.
 *
 * Map the device MAP_SHARED, readable and writable, from offset zero and at the
 * length of this structure, and set @magic. That mapping is the doorbell; the
 * descriptor may now be closed. mmap fails with EINVAL for any other form, with
 * EBUSY if the heap has a doorbell, and with ENOMEM or E2BIG as a request does.
 *
 * fork() gives the child a copy, not a share, after the module has collected
 * from the shelves. It copies mappings from the lowest up, so place this one
 * below the arenas: the child's free pages can then be dropped even while the
 * fork is short of memory.
 *
 * To ring, fill in @request, raise @asked, and call madvise(doorbell, 1,
 * MADV_WILLNEED). The module serves each value of @asked at most once, so a
 * stray ring does nothing. If @answered then differs from @asked the module is
 * out of reach: count a put as done, and leave its free pages alone for good.
 * One thread at a time may use @request.
 */
struct kspan_mailbox {
	__u64 magic;
	__u64 shards;
	__u64 watched;
	__u64 unused[5];
	__u64 asked;
	__u64 answered;
	__u64 error;
	struct kspan_request request;
	struct kspan_ledger ledger;
	struct kspan_shelf shelves[KSPAN_SHARDS];
};

/*
 * Shared heaps
 *
 * A shared heap is part of a tmpfs file or memfd, counted in chunks. The module
 * knows which chunks are free, which form spans, and which member holds each
 * span. It never reads the file, and changes it only by punching holes in free
 * chunks. It forgets a heap with its last descriptor or membership; whoever
 * comes next loads it again from what the members keep in the file.
 *
 * Runs are as above, but count chunks from the start of the heap.
 */
#define KSPAN_CHUNK_SHIFT	15
#define KSPAN_CHUNK_SIZE	(1UL << KSPAN_CHUNK_SHIFT)
#define KSPAN_SHARED_MAX_CHUNKS	(1UL << 25)

/**
 * struct kspan_shared_attach - names a shared heap
 * @fd: Its file.
 * @chunks: Its length, from 1 to KSPAN_SHARED_MAX_CHUNKS.
 * @offset: Where in the file it starts: a multiple of KSPAN_CHUNK_SIZE.
 *
 * The ioctl, on the device, returns a close-on-exec descriptor for the heap.
 *   EBADF        @fd is not open for reading and writing
 *   EMEDIUMTYPE  it is not a regular file on tmpfs
 *   EINVAL       the range is not in the file, or not what others gave for it
 *   EAGAIN       there is a lease on it
 *   ENOMEM, E2BIG and EFAULT as above
 *
 * To become a member, map one page of that descriptor PROT_NONE and
 * MAP_PRIVATE, at a page offset that is the member's number: from 1 to
 * 2^32 - 1, and never used before. EINVAL for any other form, EEXIST if the
 * number is in use. The member departs when the mapping goes, and fork() does
 * not copy it. Spans whose holder has departed are orphans.
 */
struct kspan_shared_attach {
	__s32 fd;
	__u32 chunks;
	__u64 offset;
};

#define KSPAN_IOC_SHARED_ATTACH \
	_IOW(KSPAN_IOC_MAGIC, 16, struct kspan_shared_attach)

/**
 * enum kspan_shared_command - what a request on a shared heap asks for
 * @KSPAN_SHARED_QUERY: Nothing but the reply's figures.
 * @KSPAN_SHARED_PROBE: Succeed if @member is present; ESRCH if not.
 * @KSPAN_SHARED_LOAD: Of the range @run, make @runs orphans, and punch out the
 *	rest, which is free. @runs ascend, and may be none. EALREADY unless the
 *	range starts at @loaded, so several callers can load at once and none
 *	waits for another.
 * @KSPAN_SHARED_GET: Hand out a span of the length of @run, whose other fields
 *	are zero, and reply with it in @run. A dirty one was put as dirty and
 *	has not been touched since; a clean one may have holes. ENOSPC if
 *	nothing fits.
 * @KSPAN_SHARED_PUT: Take back the span @run. If clean it is punched out now,
 *	if dirty once it goes cold. EPERM unless the caller holds it.
 * @KSPAN_SHARED_SEIZE: Make the caller the holder of the span @run.
 * @KSPAN_SHARED_ADOPT: The same, but EBUSY unless it is an orphan.
 * @KSPAN_SHARED_LIST: Fill @runs with the spans that start at or after the
 *	first chunk of @run, whose other fields are zero. In place of a state
 *	each has an enum kspan_holder.
 * @KSPAN_SHARED_TRIM: Punch out all dirty chunks now.
 */
enum kspan_shared_command {
	KSPAN_SHARED_QUERY,
	KSPAN_SHARED_PROBE,
	KSPAN_SHARED_LOAD,
	KSPAN_SHARED_GET,
	KSPAN_SHARED_PUT,
	KSPAN_SHARED_SEIZE,
	KSPAN_SHARED_ADOPT,
	KSPAN_SHARED_LIST,
	KSPAN_SHARED_TRIM,
};

enum kspan_holder {
	KSPAN_HOLDER_OTHER,
	KSPAN_HOLDER_CALLER,
	KSPAN_HOLDER_GONE,
};

/**
 * struct kspan_shared_request - one request, on a shared heap's descriptor
 * @command: An enum kspan_shared_command.
 * @member: For PROBE any number; from GET on, the caller's own.
 * @run: See the commands. Only PUT gives it a state.
 * @runs: Address of an array of runs; LOAD and LIST.
 * @count: Length of that array, at most KSPAN_BATCH_MAX.
 * @done: Reply: how many runs were listed.
 * @loaded: Reply: chunks loaded so far, from the start of the heap.
 * @held: Reply: chunks in spans.
 * @dirty: Reply: dirty free chunks.
 * @members: Reply: members present.
 * @departures: Reply: members that have departed.
 *
 * Fields that the command does not use must be zero. The reply is written only
 * on success; if that fails, the request has still been served. Other errors
 * change nothing, except that a LOAD may have raised @loaded:
 *   EINVAL  a field is out of range or not zero, or runs are out of order
 *   EPERM   @member is not a membership of the calling address space
 *   EAGAIN  a command from GET on, before the whole heap is loaded
 *   ENXIO   @run is not exactly a span
 *   ENOMEM, E2BIG and EFAULT as above
 */
struct kspan_shared_request {
	__u32 command;
	__u32 member;
	__u64 run;
	__u64 runs;
	__u32 count;
	__u32 done;
	__u32 loaded;
	__u32 held;
	__u32 dirty;
	__u32 members;
	__u64 departures;
};

#define KSPAN_IOC_SHARED_REQUEST \
	_IOWR(KSPAN_IOC_MAGIC, 17, struct kspan_shared_request)

#endif /* _UAPI_KSPAN_H */

// SPDX-License-Identifier: GPL-2.0-only
/* Actions that talk to the module: valid, nearly valid, and garbage. */
#include <glob.h>

#include "fuzz.h"

/* Programs, libraries and stacks are all mapped above this page. */
#define SAFE_LIMIT (1UL << 32)

__u64 pick_run(struct fuzzer *fuzzer, __u64 least)
{
	__u64 end = WINDOW + WINDOW_PAGES;
	__u64 first = least + pick(fuzzer, end - least);

	if (one_in(fuzzer, 8))
		first = first % BLOCK < BLOCK / 2 ? least : first & -BLOCK;
	if (first < least)
		first = least;
	return kspan_run(first, random_size(&fuzzer->seed, end - first),
			 pick(fuzzer, 4));
}

static __u64 pick_held_run(struct fuzzer *fuzzer)
{
	__u64 *held = &fuzzer->held[pick(fuzzer, LENGTH(fuzzer->held))];
	__u64 run = *held, first = kspan_run_first(run), pages;

	if (!run || one_in(fuzzer, 16))
		return pick_run(fuzzer, WINDOW);

	/* Leave a gap before the rest, so that the heap fragments. */
	pages = random_size(&fuzzer->seed, kspan_run_pages(run));
	*held = pages + 1 >= kspan_run_pages(run) ? 0 :
		kspan_run(first + pages + 1, kspan_run_pages(run) - pages - 1,
			  0);
	return kspan_run(first, pages, PICK(fuzzer, KSPAN_DIRTY, KSPAN_DIRTY,
					    pick(fuzzer, 4)));
}

static void spoil(struct fuzzer *fuzzer, struct kspan_request *request)
{
	__u32 *small[] = {
		&request->command, &request->flags, &request->pages,
		&request->wanted, &request->count, &request->done,
	};

	if (one_in(fuzzer, 3))
		request->first = pick_number(fuzzer);
	else if (one_in(fuzzer, 3))
		request->runs = pick_bad_pointer(fuzzer);
	else
		*small[pick(fuzzer, LENGTH(small))] = pick_number(fuzzer);

	if (request->first >= SAFE_LIMIT && request->first < 4 * SAFE_LIMIT)
		request->first %= SAFE_LIMIT;
}

static bool is_documented(int err)
{
	return !err || err == EINVAL || err == EFAULT || err == ENXIO ||
	       err == EEXIST || err == ENOSPC || err == EDQUOT ||
	       err == ENOMEM || err == E2BIG;
}

/* Threads share the mailbox with no lock, so its replies prove nothing. */
static bool send_request(struct fuzzer *fuzzer, struct kspan_request *request)
{
	int err;

	if (one_in(fuzzer, 6))
		spoil(fuzzer, request);
	if (one_in(fuzzer, 2)) {
		MAILBOX->request = *request;
		err = ring(MAILBOX);
		request->done = MAILBOX->request.done;
		return !err;
	}

	err = ioctl(fuzzer->fd, KSPAN_IOC_REQUEST, request) ? errno : 0;
	if (!is_documented(err))
		CHECK_OP(err, ==, 0);
	CHECK(err || request->done <= request->count);
	return !err;
}

static void keep(struct fuzzer *fuzzer, __u64 run)
{
	if (kspan_run_pages(run))
		fuzzer->held[pick(fuzzer, LENGTH(fuzzer->held))] = run;
}

static bool ask_for_runs(struct fuzzer *fuzzer, struct kspan_request request)
{
	/* Not on the stack: another thread's ring may fill it at any time. */
	static __thread __u64 runs[KSPAN_BATCH_MAX];

	request.runs = (uintptr_t)runs;
	request.count = random_size(&fuzzer->seed, KSPAN_BATCH_MAX);
	if (!send_request(fuzzer, &request))
		return false;
	for (__u32 i = 0; i < request.done && i < KSPAN_BATCH_MAX; i++)
		keep(fuzzer, runs[i]);
	return request.done;
}

static struct kspan_request on_range(int command, int flags, __u64 run)
{
	return (struct kspan_request){
		command, flags, kspan_run_first(run), kspan_run_pages(run)
	};
}

FUZZ_ACTION(query, 10)
{
	struct kspan_request query = { KSPAN_QUERY };

	if (one_in(fuzzer, 4)) {
		query.flags = KSPAN_F_KEEP;
		query.pages = PICK(fuzzer, 0, pick(fuzzer, WINDOW_PAGES));
	}
	return send_request(fuzzer, &query);
}

FUZZ_ACTION(add, 60)
{
	__u64 run = !one_in(fuzzer, 8) ? pick_run(fuzzer, WINDOW) :
		    kspan_run(pick(fuzzer, SAFE_LIMIT),
			      random_size(&fuzzer->seed, KSPAN_RUN_MAX_PAGES),
			      0);
	struct kspan_request add = on_range(KSPAN_ADD, pick(fuzzer, 2), run);
	bool added = send_request(fuzzer, &add);

	if (added && add.flags)
		keep(fuzzer, run);
	return added;
}

FUZZ_ACTION(remove, 20)
{
	struct kspan_request remove = on_range(KSPAN_REMOVE, 0,
					       pick_held_run(fuzzer));

	return send_request(fuzzer, &remove);
}

FUZZ_ACTION(get, 80)
{
	struct kspan_request get = { KSPAN_GET };

	get.flags = pick(fuzzer, 32) & (KSPAN_F_DIRTY | KSPAN_F_JOIN |
					KSPAN_F_UNMAP);
	get.pages = random_size(&fuzzer->seed, 2 * BLOCK);
	get.wanted = get.pages - 1 + random_size(&fuzzer->seed, WINDOW_PAGES);
	return ask_for_runs(fuzzer, get);
}

FUZZ_ACTION(take, 30)
{
	return ask_for_runs(fuzzer, on_range(KSPAN_TAKE, 0,
					     pick_run(fuzzer, WINDOW)));
}

FUZZ_ACTION(release, 20)
{
	return ask_for_runs(fuzzer, (struct kspan_request){
		KSPAN_RELEASE, PICK(fuzzer, 0, KSPAN_F_TRIM, KSPAN_F_EXCESS),
		.pages = PICK(fuzzer, 0, 0, pick(fuzzer, WINDOW_PAGES)) });
}

FUZZ_ACTION(put, 200)
{
	static __thread __u64 runs[KSPAN_BATCH_MAX];
	struct kspan_request put = { KSPAN_PUT, .runs = (uintptr_t)runs };

	for (size_t tries = random_size(&fuzzer->seed, 16); tries--;) {
		__u64 run = pick_held_run(fuzzer);

		if (!put.count || run > runs[put.count - 1])
			runs[put.count++] = run;
	}
	if (one_in(fuzzer, 16))
		runs[pick(fuzzer, put.count)] ^= 1UL << pick(fuzzer, 64);
	return send_request(fuzzer, &put);
}

/* By chance alone, a drop would seldom meet a huge page. */
FUZZ_ACTION(put_part_of_huge_page, 6)
{
	static __thread __u64 part;
	__u64 first = WINDOW + WINDOW_PAGES - BLOCK * (1 + pick(fuzzer, 8));
	__u64 block = kspan_run(first, BLOCK, 0), kept = pick(fuzzer, BLOCK);
	struct kspan_request add = on_range(KSPAN_ADD, KSPAN_F_HELD, block);

	if (mmap(address_of(first), BLOCK * KSPAN_PAGE_SIZE,
		 PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return false;
	madvise(address_of(first), BLOCK * KSPAN_PAGE_SIZE, MADV_HUGEPAGE);
	touch_pages(address_of(first), 1, 0);
	if (!send_request(fuzzer, &add))
		ask_for_runs(fuzzer, on_range(KSPAN_TAKE, 0, block));

	part = kspan_run(first + kept, BLOCK - kept, KSPAN_DIRTY);
	return send_request(fuzzer, &(struct kspan_request){
		KSPAN_PUT, .runs = (uintptr_t)&part, .count = 1 });
}

FUZZ_ACTION(any_ioctl, 10)
{
	__u64 argument[32] = { 0 };
	unsigned int number = PICK(fuzzer, KSPAN_IOC_REQUEST, KSPAN_IOC_TRIM,
				   _IOC(pick(fuzzer, 4), KSPAN_IOC_MAGIC,
					pick(fuzzer, 16),
					8 * pick(fuzzer, 16)));

	return !ioctl(fuzzer->fd, number, PICK(fuzzer, (uintptr_t)argument,
					       pick_bad_pointer(fuzzer)));
}

FUZZ_ACTION(trim, 10)
{
	struct kspan_trim trim = {
		.pid = PICK(fuzzer, 0, getpid(), gettid(), fuzzer->canary,
			    getpid() + pick(fuzzer, 9) - 4,
			    pick_number(fuzzer)),
		.flags = one_in(fuzzer, 16),
	};
	bool trimmed = !ioctl(fuzzer->fd, KSPAN_IOC_TRIM, &trim);

	CHECK(!trimmed || trim.pid != fuzzer->canary);
	return trimmed;
}

/* Tells whether the slot was empty, as the module leaves them. */
FUZZ_ACTION(shelve, 60)
{
	size_t shard = random_size(&fuzzer->seed, KSPAN_SHARDS) - 1;
	__u64 *slots = MAILBOX->shelves[shard].slots;

	return !__atomic_exchange_n(&slots[pick(fuzzer, KSPAN_SHELF_SLOTS)],
				    one_in(fuzzer, 4) ? pick_number(fuzzer) :
							pick_held_run(fuzzer),
				    __ATOMIC_SEQ_CST);
}

FUZZ_ACTION(scribble, 20)
{
	__u64 *ledger = (__u64 *)&MAILBOX->ledger;
	__u64 *head[] = {
		&MAILBOX->shards, &MAILBOX->watched, &MAILBOX->asked,
		&MAILBOX->answered,
	};

	*head[pick(fuzzer, LENGTH(head))] = pick_number(fuzzer);
	for (int i = 0; i < 32; i++)
		ledger[random_size(&fuzzer->seed, sizeof(MAILBOX->ledger) / 8) -
		       1] = pick_number(fuzzer);
	if (one_in(fuzzer, 16))
		MAILBOX->magic = 0;
	return true;
}

FUZZ_ACTION(stray_ring, 10)
{
	if (one_in(fuzzer, 2))
		return !madvise(MAILBOX, 1, MADV_WILLNEED);
	return !posix_fadvise(fuzzer->fd, PICK(fuzzer, 0, pick_number(fuzzer)),
			      pick_number(fuzzer), pick(fuzzer, 6));
}

static glob_t files;

static __attribute__((constructor)) void list_proc_files(void)
{
	CHECK(!glob("/proc/kspan/*", 0, NULL, &files));
}

FUZZ_ACTION(read_proc, 4)
{
	char text[4 * KiB];
	ssize_t got;
	int fd;

	fd = open(files.gl_pathv[pick(fuzzer, files.gl_pathc)], O_RDONLY);
	got = pread(fd, text, random_size(&fuzzer->seed, sizeof(text)),
		    random_size(&fuzzer->seed, 512) - 1);
	close(fd);
	return got > 0;
}

// SPDX-License-Identifier: MIT
#include "libshim/backend/backend.h"
#include "libshim/backend/device.h"
#include "libshim/backend/embedded.h"
#include "libshim/backend/mailbox.h"
#include "libshim/base/discard.h"
#include "libshim/base/meta.h"
#include "libshim/base/os.h"

/* Tries at a request for which the kernel is out of memory. */
#define KERNEL_TRIES	3

#define RELEASE_BATCH	32

/* A run that cannot be dropped whole is tried in pieces of this length. */
#define RETRY_PAGES 32UL

struct backend_state backend;

/* Guards the mailbox's request, the embedded cache and writes to @backend. */
static struct lock backend_lock;

void backend_init(enum kspan_backend wanted)
{
	if (wanted != KSPAN_BACKEND_EMBEDDED &&
	    device_attach(wanted == KSPAN_BACKEND_IOCTL))
		backend.kind = wanted;
	else
		mailbox_use_own();
}

static int ask_module_once(struct kspan_request *request)
{
	if (backend.kind == KSPAN_BACKEND_IOCTL) {
		int err = device_ioctl(request);

		if (err != -ENOANSWER)
			return err;
		WRITE_ONCE(backend.kind, KSPAN_BACKEND_DOORBELL);
	}
	return device_ring(request);
}

/* A fault on our own stack fails only for want of memory. */
static bool kernel_is_short(int err)
{
	return err == -ENOMEM || err == -EFAULT;
}

/* Leaves in @request what remains to be done. */
static int ask_module(struct kspan_request *request)
{
	int err = -ENOMEM;

	for (int i = 0; i < KERNEL_TRIES && kernel_is_short(err); i++) {
		err = ask_module_once(request);
		if (err && request->command == KSPAN_PUT) {
			request->runs += request->done * sizeof(u64);
			request->count -= request->done;
			request->done = 0;
		}
	}
	return err;
}

static void leave_module_locked(void)
{
	if (backend.kind == KSPAN_BACKEND_EMBEDDED)
		return;

	device_abandon();
	backend_note_lost_pages();
	WRITE_ONCE(backend.lost_clean, backend.clean);
	WRITE_ONCE(backend.kind, KSPAN_BACKEND_EMBEDDED);
}

void backend_leave_module(void)
{
	lock_acquire(&backend_lock);
	leave_module_locked();
	lock_release(&backend_lock);
}

/* ENXIO means that the heap which knew our arenas is gone. */
static bool module_is_lost(int err)
{
	return err == -ENOANSWER || kernel_is_short(err) || err == -E2BIG ||
	       err == -ENXIO;
}

static int ask(struct kspan_request *request)
{
	if (backend.kind != KSPAN_BACKEND_EMBEDDED) {
		int err = ask_module(request);

		if (!module_is_lost(err))
			return err;

		leave_module_locked();
		if (err == -ENOANSWER && request->command == KSPAN_PUT)
			request->count = 0;
	}
	return embedded_request(request, (u64 *)request->runs);
}

int backend_request(struct kspan_request request, u64 *runs)
{
	int err;

	request.runs = (unsigned long)runs;
	lock_acquire(&backend_lock);
	WRITE_ONCE(mailbox->ledger.metadata, meta_bytes());
	err = ask(&request);
	WRITE_ONCE(backend.requests, backend.requests + 1);
	if (!err) {
		WRITE_ONCE(backend.zaps, request.traits & KSPAN_TRAIT_ZAP);
		WRITE_ONCE(backend.due, request.due);
		WRITE_ONCE(backend.dirty, request.dirty);
		WRITE_ONCE(backend.clean, request.clean);
	}
	lock_release(&backend_lock);
	return err ?: (int)request.done;
}

void backend_put(u64 *runs, unsigned int count)
{
	if (!count)
		return;

	/* Not qsort(), which allocates. */
	for (unsigned int i = 1, to; i < count; i++) {
		u64 run = runs[i];

		for (to = i; to && runs[to - 1] > run; to--)
			runs[to] = runs[to - 1];
		runs[to] = run;
	}
	backend_request((struct kspan_request){
		.command = KSPAN_PUT,
		.count = count,
	}, runs);
}

void backend_put_margins(u64 run, unsigned long first, unsigned long end)
{
	enum kspan_state state = kspan_run_state(run);
	unsigned int count = 0;
	u64 margins[2];

	if (kspan_run_first(run) < first)
		margins[count++] = kspan_run(kspan_run_first(run),
					     first - kspan_run_first(run),
					     state);
	if (kspan_run_end(run) > end)
		margins[count++] = kspan_run(end, kspan_run_end(run) - end,
					     state);
	backend_put(margins, count);
}

void backend_query(void)
{
	backend_request((struct kspan_request){ .command = KSPAN_QUERY }, NULL);
}

void backend_keep(unsigned long pages)
{
	backend_request((struct kspan_request){
		.command = KSPAN_QUERY,
		.flags = KSPAN_F_KEEP,
		.pages = pages,
	}, NULL);
}

/* Returns the pages as a run, in the state that they are left in. */
static u64 drop(unsigned long first, unsigned long end)
{
	bool gone = discard_pages(page_address(first),
				  pages_to_bytes(end - first));

	return kspan_run(first, end - first, gone ? KSPAN_CLEAN : KSPAN_SPARED);
}

/* Returns the pages of @run if it is clean. */
static unsigned long clean_pages(u64 run)
{
	return kspan_run_state(run) == KSPAN_CLEAN ? kspan_run_pages(run) : 0;
}

/*
 * madvise() stops at a locked page, which must not keep all the rest. Drops and
 * puts back what it can of @run, and returns how many pages that was.
 */
static unsigned long drop_in_pieces(u64 run)
{
	unsigned long page = kspan_run_first(run), limit = kspan_run_end(run);
	unsigned long dropped = 0;
	unsigned int count = 0;
	u64 pieces[RELEASE_BATCH];

	while (page < limit) {
		unsigned long end = min(round_up(page + 1, RETRY_PAGES), limit);

		pieces[count] = drop(page, end);
		dropped += clean_pages(pieces[count]);
		page = end;
		if (++count == RELEASE_BATCH) {
			backend_put(pieces, count);
			count = 0;
		}
	}
	backend_put(pieces, count);
	return dropped;
}

/* Drops and puts back runs that a release handed out. Returns the pages gone. */
static unsigned long drop_runs(u64 *runs, unsigned int count)
{
	unsigned long dropped = 0;
	unsigned int whole = 0;

	for (unsigned int i = 0; i < count; i++) {
		u64 run = drop(kspan_run_first(runs[i]), kspan_run_end(runs[i]));

		if (clean_pages(run))
			runs[whole++] = run;
		dropped += clean_pages(run) ?: drop_in_pieces(run);
	}
	backend_put(runs, whole);
	return dropped;
}

unsigned long backend_release(unsigned int flags, unsigned long keep)
{
	unsigned long dropped = 0;
	u64 runs[RELEASE_BATCH];
	int count;

	do {
		count = backend_request((struct kspan_request){
			.command = KSPAN_RELEASE,
			.flags = flags,
			.pages = flags ? min(keep, KSPAN_RUN_MAX_PAGES) : 0,
			.count = RELEASE_BATCH,
		}, runs);
		flags = 0;
		if (count > 0)
			dropped += drop_runs(runs, count);
	} while (count >= 0 && READ_ONCE(backend.due));
	counter_add(&backend.dropped, dropped);
	return dropped;
}

/* The next page that borders a clean span within a huge page; or zero. */
static unsigned long next_survivor(unsigned long from)
{
	const struct page_cache *cache = embedded_cache();
	const struct free_span *span = NULL;
	unsigned long page = 0;

	lock_acquire(&backend_lock);
	if (backend.kind == KSPAN_BACKEND_EMBEDDED)
		span = page_cache_next(cache, from);
	for (; span && !page; span = page_cache_next(cache, span->end)) {
		if (span->state != KSPAN_CLEAN)
			continue;
		if (span->first > from && span->first % HUGE_PAGES)
			page = span->first - 1;
		else if (span->end % HUGE_PAGES)
			page = span->end;
	}
	lock_release(&backend_lock);
	return page;
}

/* MADV_COLD splits the huge page that it is given part of, and loses no data. */
void backend_split_broken(void)
{
	for (unsigned long page = next_survivor(0); page;
	     page = next_survivor(round_up(page + 1, HUGE_PAGES)))
		os_advise(page_address(page), os_page_size(), MADV_COLD);
}

void backend_each_lock(lock_visitor *visit)
{
	visit(&backend_lock);
}

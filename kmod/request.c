// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/pagemap.h>
#include <linux/uaccess.h>

#include "kmod/compat.h"
#include "kmod/demand.h"
#include "kmod/events.h"
#include "kmod/lru.h"
#include "kmod/params.h"
#include "kmod/reclaim.h"
#include "kmod/request.h"
#include "kmod/trace.h"

#define TRAITS		(CAN_ZAP ? KSPAN_TRAIT_ZAP : 0)
#define REPLY_OFFSET	offsetof(struct kspan_request, done)
#define REPLY_SIZE	(sizeof(struct kspan_request) - REPLY_OFFSET)

/* The runs of a longer batch are not kept on the stack. */
#define SHORT_BATCH	32

/* Internal: the heap is charged to another user than the caller. */
#define EOTHERUSER	EUSERS

static int check_arenas(const struct arenas *arenas,
			const struct kspan_request *request, const u64 *runs)
{
	unsigned long first = request->first, end = first + request->pages;

	switch (request->command) {
	case KSPAN_ADD:
		return arenas_overlap(arenas, first, end) ? -EEXIST : 0;
	case KSPAN_REMOVE:
		return arenas_cover(arenas, first, end) ? 0 : -ENXIO;
	case KSPAN_PUT:
		for (unsigned int i = request->done; i < request->count; i++)
			if (!arenas_cover(arenas, kspan_run_first(runs[i]),
					  kspan_run_end(runs[i])))
				return -ENXIO;
		return 0;
	default:
		return 0;
	}
}

static unsigned long pages_to_take(const struct page_cache *cache,
				   const struct kspan_request *request)
{
	unsigned long first = request->first, end = first + request->pages;
	const struct free_span *span;
	unsigned long pages = 0;

	for (unsigned int i = 0; i < request->count; i++) {
		span = page_cache_next(cache, first);
		if (!span || span->first >= end || first >= end)
			break;
		pages += min(span->end, end) - max(span->first, first);
		first = span->end;
	}
	return pages;
}

static bool may_hold(const struct heap *heap, unsigned long pages)
{
	return !pages || charge_may_hold(&heap->charge, pages_to_bytes(pages));
}

static int check_limits(const struct heap *heap, struct kspan_request *request)
{
	unsigned long pages = 0;

	switch (request->command) {
	case KSPAN_GET:
		if (may_hold(heap, request->wanted + KSPAN_BLOCK_PAGES))
			return 0;
		/* Near a limit, a get has what it needs and no more. */
		request->wanted = request->pages;
		pages = request->pages;
		break;
	case KSPAN_TAKE:
		pages = pages_to_take(&heap->pages.cache, request);
		break;
	case KSPAN_ADD:
		pages = request->flags & KSPAN_F_HELD ? request->pages : 0;
		break;
	}
	return may_hold(heap, pages) ? 0 : -EDQUOT;
}

static int change_arenas(struct heap *heap, struct kspan_request *request)
{
	unsigned long first = request->first, end = first + request->pages;
	struct page_cache *cache = &heap->pages.cache;
	int err;

	/* The stock has a descriptor for the span and one for the arena. */
	if (!page_cache_stocked(cache))
		return -EAGAIN;
	err = page_request_serve(&heap->pages, request, NULL);
	if (err)
		return err;

	if (request->command == KSPAN_ADD)
		arenas_add(&heap->arenas, first, end, &cache->spans);
	else
		arenas_remove(&heap->arenas, first, end, &cache->spans);
	return 0;
}

static void note_run(struct heap *heap, enum kspan_command command, u64 run)
{
	if (command == KSPAN_PUT)
		trace_kspan_put(heap->mm, run, kspan_run_state(run));
	else if (command == KSPAN_RELEASE)
		heap_note_drop(heap, run, heap->pages.age.cause);
	else
		trace_kspan_get(heap->mm, run, kspan_run_state(run));
}

static int serve_locked(struct heap *heap, struct kspan_request *request,
			u64 *runs)
{
	unsigned int done = request->done;
	int err;

	if (unlikely(!uid_eq(heap->charge.account->uid, current_uid())))
		return -EOTHERUSER;
	err = check_arenas(&heap->arenas, request, runs) ?:
	      check_limits(heap, request);
	if (err)
		return err;
	if (request->command == KSPAN_ADD || request->command == KSPAN_REMOVE)
		return change_arenas(heap, request);

	err = page_request_serve(&heap->pages, request, runs);
	for (; done < request->done; done++)
		note_run(heap, request->command, runs[done]);
	if (!CAN_ZAP && request->command == KSPAN_PUT &&
	    READ_ONCE(kspan_params.reclaim))
		page_age_cap(&heap->pages.age, &heap->pages.cache);
	return err;
}

/* Even a refused request has the heap watched, and tells its figures. */
static int serve(struct heap *heap, struct kspan_request *request, u64 *runs,
		 int refusal)
{
	for (bool first_try = true;; first_try = false) {
		int err = heap_lock_for_change(heap);

		if (err)
			return err;
		err = refusal ?: serve_locked(heap, request, runs);
		page_request_report(&heap->pages, request);
		heap->requests += first_try;
		reclaim_watch(heap);
		demand_notice(heap);
		heap_unlock(heap);

		if (err == -EAGAIN)
			refusal = heap_restock(heap, GFP_KERNEL, 1);
		else if (err == -EOTHERUSER)
			refusal = heap_change_user(heap);
		else
			return err;
	}
}

/* Must come before reclaim_watch(), or the worker could undo only that. */
static void promise_to_watch(struct heap *heap)
{
	struct kspan_mailbox __user *mailbox =
		u64_to_user_ptr((u64)READ_ONCE(heap->mailbox));
	u64 magic;

	if (CAN_ZAP && mailbox && !get_user(magic, &mailbox->magic) &&
	    magic == KSPAN_MAILBOX_MAGIC)
		put_user(1, &mailbox->watched);
}

/* Reads the runs of a put, or makes sure that others can be written. */
static int prepare_runs(const struct kspan_request *request, u64 *runs)
{
	size_t size = array_size(request->count, sizeof(*runs));
	void __user *user = u64_to_user_ptr(request->runs);
	int err;

	if (request->count > KSPAN_BATCH_MAX)
		return -EINVAL;
	if (!runs)
		return -ENOMEM;
	if (request->command == KSPAN_PUT)
		return copy_from_user(runs, user, size) ?
		       -EFAULT : page_request_check(request, runs);

	err = page_request_check(request, NULL);
	if (!err && fault_in_writeable(user, size))
		err = -EFAULT;
	return err;
}

static int write_user(void __user *to, const void *from, size_t size)
{
	if (!user_write_access_begin(to, size))
		return -EFAULT;
	unsafe_copy_to_user(to, from, size, fault);
	user_write_access_end();
	return 0;
fault:
	user_write_access_end();
	return -EFAULT;
}

static int write_reply(struct kspan_request __user *user,
		       const struct kspan_request *request)
{
	return write_user((void __user *)user + REPLY_OFFSET,
			  (const void *)request + REPLY_OFFSET, REPLY_SIZE);
}

static int serve_and_reply(struct heap *heap, struct kspan_request *request,
			   u64 *runs, struct kspan_request __user *user)
{
	int err;

	event_add(EVENT_REQUEST, 1);
	WRITE_ONCE(heap->active_at, jiffies);
	promise_to_watch(heap);
	err = prepare_runs(request, runs) ?:
	      lru_follow(heap, current->mm, GFP_KERNEL);
	err = serve(heap, request, runs, err);
	if (err == -EDQUOT || err == -E2BIG)
		event_add(EVENT_OVER_LIMIT, 1);

	if (request->command != KSPAN_PUT && request->done) {
		if (write_user(u64_to_user_ptr(request->runs), runs,
			       request->done * sizeof(*runs)))
			return -EFAULT;
		if (kspan_run_state(runs[0]) == KSPAN_CLEAN)
			demand_help(heap, kspan_run_pages(runs[0]));
	}
	return write_reply(user, request) ?: err;
}

int request_serve(struct heap *heap, struct kspan_request __user *user)
{
	struct kspan_request request = { .traits = TRAITS };
	u64 short_batch[SHORT_BATCH] = {}, *runs = short_batch;
	int err;

	/* Fail now, not once pages have changed hands. */
	if (copy_from_user(&request, user, REPLY_OFFSET) ||
	    fault_in_writeable((void __user *)user + REPLY_OFFSET, REPLY_SIZE))
		return -EFAULT;

	if (request.count > SHORT_BATCH)
		runs = kmalloc(sizeof(u64[KSPAN_BATCH_MAX]), GFP_KERNEL);
	err = serve_and_reply(heap, &request, runs, user);
	if (runs != short_batch)
		kfree(runs);
	return err;
}

int request_refuse(struct kspan_request __user *user, int err)
{
	struct kspan_request request = { .traits = TRAITS };

	return write_reply(user, &request) ?: err;
}

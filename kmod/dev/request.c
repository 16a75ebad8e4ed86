// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/pagemap.h>
#include <linux/uaccess.h>

#include "kmod/dev/request.h"
#include "kmod/heap/events.h"
#include "kmod/heap/params.h"
#include "kmod/heap/trace.h"
#include "kmod/reclaim/ageing.h"
#include "kmod/reclaim/demand.h"
#include "kmod/reclaim/lru.h"
#include "kmod/reclaim/zap.h"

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
		if (may_hold(heap, request->wanted + HUGE_PAGES))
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

	/* A ready cache has one spare for the span and one for the arena. */
	if (!page_cache_is_ready(cache))
		return -EAGAIN;
	err = page_heap_serve(&heap->pages, request, NULL);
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

	if (!READ_ONCE(kspan_params.reclaim))
		request->flags &= ~KSPAN_F_EXCESS;
	err = page_heap_serve(&heap->pages, request, runs);
	for (; done < request->done; done++)
		note_run(heap, request->command, runs[done]);
	return err;
}

/* Even a refused request makes the heap active, and tells its figures. */
static int serve(struct heap *heap, struct kspan_request *request, u64 *runs,
		 int refusal)
{
	for (bool first_try = true;; first_try = false) {
		int err;

		heap_lock(heap);
		err = heap_await_change(heap);
		if (err) {
			spin_unlock(&heap->lock);
			return err;
		}
		err = refusal ?: serve_locked(heap, request, runs);
		page_heap_report(&heap->pages, request);
		request->traits = heap_is_aided(heap) ? KSPAN_TRAIT_ZAP : 0;
		heap->requests += first_try;
		ageing_start(donor_of(heap));
		demand_notice(donor_of(heap));
		heap_unlock(heap);

		if (err == -EAGAIN)
			refusal = heap_prealloc(heap);
		else if (err == -EOTHERUSER)
			refusal = heap_change_user(heap);
		else
			return err;
	}
}

/*
 * An owner that is to drop its own pages must hear so before it sleeps. If the
 * mappings are busy now, the next put or drop finds out.
 */
static void look_for_obstacle(struct heap *heap, const u64 *runs,
			      unsigned int count)
{
	unsigned long obstacle = READ_ONCE(heap->obstacle);

	if (!can_zap || !mmap_read_trylock(heap->mm))
		return;
	if (obstacle)
		obstacle = zap_obstacle(heap->mm, obstacle, obstacle + 1);
	for (unsigned int i = 0; i < count && !obstacle; i++)
		obstacle = zap_obstacle(heap->mm, run_start(runs[i]),
					run_limit(runs[i]));
	WRITE_ONCE(heap->obstacle, obstacle);
	mmap_read_unlock(heap->mm);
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
		       -EFAULT : page_heap_check(request, runs);

	err = page_heap_check(request, NULL);
	if (!err && fault_in_writeable(user, size))
		err = -EFAULT;
	return err;
}

int write_user(void __user *to, const void *from, size_t size)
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

static int serve_with(struct heap *heap, struct kspan_request *request,
		      u64 *runs)
{
	int err = prepare_runs(request, runs);

	event_add(EVENT_REQUEST, 1);
	lru_follow(donor_of(heap), heap->mm, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	if (!err && request->command == KSPAN_PUT)
		look_for_obstacle(heap, runs, request->count);
	err = serve(heap, request, runs, err);
	if (err == -EDQUOT || err == -E2BIG)
		event_add(EVENT_OVER_LIMIT, 1);

	if (request->command == KSPAN_PUT || !request->done)
		return err;
	return write_user(u64_to_user_ptr(request->runs), runs,
			  request->done * sizeof(*runs)) ?: err;
}

int request_serve(struct heap *heap, struct kspan_request *request)
{
	u64 short_batch[SHORT_BATCH] = {}, *runs = short_batch;
	int err;

	if (request->count > SHORT_BATCH)
		runs = kmalloc(sizeof(u64[KSPAN_BATCH_MAX]), GFP_KERNEL);
	err = serve_with(heap, request, runs);
	if (runs != short_batch)
		kfree(runs);
	return err;
}

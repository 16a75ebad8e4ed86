// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/compat.h"
#include "kmod/expense.h"
#include "kmod/lru.h"

struct list_lru heap_lru;
static struct kmem_cache *token_slab;

void lru_review(struct heap *heap)
{
	lockdep_assert_held(&heap->lock);
	if (!heap->token)
		return;

	if (!list_empty(&heap->watch) || page_cache_dirty(&heap->pages.cache))
		list_lru_add_obj(&heap_lru, &heap->token->item);
	else
		list_lru_del_obj(&heap_lru, &heap->token->item);
}

static void discard(struct lru_token *token)
{
	if (!token)
		return;
	list_lru_del_obj(&heap_lru, &token->item);
	kmem_cache_free(token_slab, token);
}

static bool token_is_current(struct heap *heap, struct mm_struct *mm)
{
	u64 serial;

	rcu_read_lock();
	serial = memcg_serial(mem_cgroup_from_task(mm_owner(mm)));
	rcu_read_unlock();
	return READ_ONCE(heap->token) && READ_ONCE(heap->token_memcg) == serial;
}

int lru_follow(struct heap *heap, struct mm_struct *mm, gfp_t gfp)
{
	struct lru_token *token;
	struct expense expense;
	u64 serial;

	if (likely(token_is_current(heap, mm)))
		return 0;

	expense = expense_begin(mm);
	serial = memcg_serial(expense.memcg);
	token = kmem_cache_alloc_lru(token_slab, &heap_lru, gfp);
	expense_end(expense);
	if (!token)
		return -ENOMEM;

	INIT_LIST_HEAD(&token->item);
	token->heap = heap;
	mutex_lock(&heap->lock);
	if (!heap->dead) {
		token = xchg(&heap->token, token);
		WRITE_ONCE(heap->token_memcg, serial);
		lru_review(heap);
	}
	discard(token);
	mutex_unlock(&heap->lock);
	return 0;
}

void lru_forget(struct heap *heap)
{
	lockdep_assert_held(&heap->lock);
	discard(xchg(&heap->token, NULL));
}

int lru_init(void)
{
	token_slab = kmem_cache_create("kspan_token", sizeof(struct lru_token),
				       0, SLAB_ACCOUNT, NULL);
	return token_slab ? 0 : -ENOMEM;
}

void lru_exit(void)
{
	list_lru_destroy(&heap_lru);
	kmem_cache_destroy(token_slab);
}

// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/memcg_scope.h"
#include "kmod/reclaim/lru.h"

struct list_lru heap_lru;
static struct kmem_cache *token_slab;

void lru_list(struct lru_token *tokens, bool listed)
{
	for (struct lru_token *at = tokens; at; at = at->next) {
		if (listed)
			list_lru_add_obj(&heap_lru, &at->item);
		else
			list_lru_del_obj(&heap_lru, &at->item);
	}
}

void lru_discard(struct lru_token *tokens)
{
	while (tokens) {
		struct lru_token *token = tokens;

		tokens = token->next;
		list_lru_del_obj(&heap_lru, &token->item);
		kmem_cache_free(token_slab, token);
	}
}

static bool add_token(struct lru_token **tokens, struct lru_token *token,
		      struct shrinkable *owner)
{
	if (!token)
		return false;
	INIT_LIST_HEAD(&token->item);
	token->owner = owner;
	token->next = *tokens;
	*tokens = token;
	return true;
}

/* Returns all or none. The first has the cgroup's lists made, on every node. */
static struct lru_token *buy_tokens(struct shrinkable *owner, gfp_t gfp)
{
	struct lru_token *tokens = NULL;
	int first, node;

	if (!add_token(&tokens, kmem_cache_alloc_lru(token_slab, &heap_lru, gfp),
		       owner))
		return NULL;

	first = page_to_nid(virt_to_page(tokens));
	for_each_node_state(node, N_MEMORY) {
		if (node != first &&
		    !add_token(&tokens,
			       kmem_cache_alloc_node(token_slab, gfp, node),
			       owner)) {
			lru_discard(tokens);
			return NULL;
		}
	}
	return tokens;
}

struct lru_token *lru_buy(struct shrinkable *owner, gfp_t gfp)
{
	/* A full cgroup needs them most, so they may overdraw it. */
	return buy_tokens(owner, gfp | __GFP_NOWARN) ?:
	       buy_tokens(owner, GFP_ATOMIC | __GFP_NOWARN);
}

void lru_review(struct donor *donor)
{
	struct heap *heap = &donor->heap;

	lockdep_assert_held(&heap->lock);
	lru_list(donor->tokens, donor_is_active(donor) || heap->dropping ||
				page_cache_dirty(&heap->pages.cache));
}

static bool is_listed_with(struct donor *donor, struct task_struct *task)
{
	return READ_ONCE(donor->tokens) && READ_ONCE(donor->token_memcg) ==
	       memcg_serial(mem_cgroup_from_task(task));
}

bool lru_is_local(struct donor *donor)
{
	bool local;

	rcu_read_lock();
	local = is_listed_with(donor, current);
	rcu_read_unlock();
	return local;
}

/*
 * A process seems to be in the root cgroup until its fork is done, and again
 * once its exit has begun. Its pages stay where they were charged.
 */
static bool tokens_are_current(struct donor *donor, struct mm_struct *mm)
{
	struct task_struct *owner;
	bool in_place;

	rcu_read_lock();
	owner = mm_owner(mm);
	if (owner)
		in_place = task_is_unborn(owner) || is_listed_with(donor, owner);
	else
		in_place = READ_ONCE(donor->tokens);
	rcu_read_unlock();
	return in_place;
}

void lru_follow(struct donor *donor, struct mm_struct *mm, gfp_t gfp)
{
	struct heap *heap = &donor->heap;
	struct memcg_scope scope;
	struct lru_token *tokens;
	u64 serial;

	if (likely(tokens_are_current(donor, mm)))
		return;

	scope = memcg_scope_enter(mm);
	serial = memcg_serial(scope.memcg);
	tokens = lru_buy(&donor->shrinkable, gfp);
	memcg_scope_leave(scope);

	spin_lock(&heap->lock);
	if (tokens && !heap->dead) {
		tokens = xchg(&donor->tokens, tokens);
		WRITE_ONCE(donor->token_memcg, serial);
		lru_review(donor);
	}
	lru_discard(tokens);
	spin_unlock(&heap->lock);
}

void lru_forget(struct donor *donor)
{
	lockdep_assert_held(&donor->heap.lock);
	lru_discard(xchg(&donor->tokens, NULL));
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

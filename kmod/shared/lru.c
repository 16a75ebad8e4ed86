// SPDX-License-Identifier: GPL-2.0-only
#include "kmod/heap/memcg_scope.h"
#include "kmod/reclaim/lru.h"
#include "kmod/shared/lru.h"

struct payer {
	struct list_head link;
	struct mem_cgroup *memcg;	/* counted */
	struct lru_token *tokens;
};

static void payer_free(struct payer *payer)
{
	list_del(&payer->link);
	lru_discard(payer->tokens);
	mem_cgroup_put(payer->memcg);
	kfree(payer);
}

/* Whether @old is gone, and each limit that was above it is above @new too. */
static bool supersedes(struct mem_cgroup *new, struct mem_cgroup *old)
{
	if (mem_cgroup_online(old))
		return false;
	while (!mem_cgroup_online(old))
		old = parent_mem_cgroup(old);
	return memcg_is_within(new, old);
}

/* Takes over the reference to @memcg, if it succeeds. */
static bool add_payer(struct shared_lru *lru, struct mem_cgroup *memcg,
		      gfp_t gfp)
{
	struct lru_token *tokens = lru_buy(&lru->shrinkable, gfp);
	struct payer *payer, *old, *next;

	/* Like the tokens, this may overdraw a full cgroup. */
	payer = kmalloc(sizeof(*payer),
			GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!tokens || !payer) {
		lru_discard(tokens);
		kfree(payer);
		return false;
	}
	payer->memcg = memcg;
	payer->tokens = tokens;
	lru_list(tokens, lru->listed);

	list_for_each_entry_safe(old, next, &lru->payers, link)
		if (supersedes(memcg, old->memcg))
			payer_free(old);
	list_add(&payer->link, &lru->payers);
	return true;
}

static bool has_payer(struct shared_lru *lru, struct mem_cgroup *memcg)
{
	struct payer *payer;

	list_for_each_entry(payer, &lru->payers, link)
		if (payer->memcg == memcg)
			return true;
	return false;
}

void shared_lru_follow(struct shared_lru *lru, gfp_t gfp)
{
	struct memcg_scope scope = memcg_scope_enter(current->mm);

	if (!has_payer(lru, scope.memcg) && add_payer(lru, scope.memcg, gfp))
		scope.memcg = NULL;
	memcg_scope_leave(scope);
}

void shared_lru_list(struct shared_lru *lru, bool listed)
{
	struct payer *payer;

	if (lru->listed == listed)
		return;
	lru->listed = listed;
	list_for_each_entry(payer, &lru->payers, link)
		lru_list(payer->tokens, listed);
}

void shared_lru_destroy(struct shared_lru *lru)
{
	struct payer *payer, *next;

	list_for_each_entry_safe(payer, next, &lru->payers, link)
		payer_free(payer);
}

// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/overflow.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "kmod/heap/account.h"
#include "kmod/heap/params.h"

/* Counted in bytes, a batch times the number of CPUs would overflow. */
#define HELD_UNIT	SZ_4K

/* How far a CPU's share may drift. Near a limit the shares are summed. */
#define HELD_BATCH	(SZ_64M / HELD_UNIT)
#define KMEM_BATCH	SZ_128K

static DEFINE_HASHTABLE(accounts, 8);
static DEFINE_SPINLOCK(accounts_lock);
static struct percpu_counter machine_backed;

static void account_free(struct account *account)
{
	percpu_counter_destroy(&account->kmem);
	percpu_counter_destroy(&account->held);
	kfree(account);
}

static struct account *account_alloc(kuid_t uid)
{
	struct account *account = kzalloc(sizeof(*account), GFP_KERNEL_ACCOUNT);

	if (!account)
		return NULL;
	if (percpu_counter_init(&account->held, 0, GFP_KERNEL_ACCOUNT) ||
	    percpu_counter_init(&account->kmem, 0, GFP_KERNEL_ACCOUNT)) {
		account_free(account);
		return NULL;
	}
	account->uid = uid;
	refcount_set(&account->refs, 1);
	return account;
}

/* The account of @uid. Failing that @fresh, if any, which becomes it. */
static struct account *find_or_add(kuid_t uid, struct account *fresh)
{
	struct account *account;

	spin_lock(&accounts_lock);
	hash_for_each_possible(accounts, account, hash, __kuid_val(uid))
		if (uid_eq(account->uid, uid))
			break;
	if (account)
		refcount_inc(&account->refs);
	else if (fresh)
		hash_add(accounts, &fresh->hash, __kuid_val(uid));
	spin_unlock(&accounts_lock);
	return account ?: fresh;
}

struct account *account_get(kuid_t uid)
{
	struct account *fresh, *account = find_or_add(uid, NULL);

	if (account)
		return account;

	fresh = account_alloc(uid);
	account = find_or_add(uid, fresh);
	if (fresh && account != fresh)
		account_free(fresh);
	return account;
}

void account_put(struct account *account)
{
	bool last;

	spin_lock(&accounts_lock);
	last = refcount_dec_and_test(&account->refs);
	if (last)
		hash_del(&account->hash);
	spin_unlock(&accounts_lock);
	if (last)
		account_free(account);
}

static void change_held(struct percpu_counter *counter, unsigned long from,
			unsigned long to)
{
	if (from != to)
		percpu_counter_add_batch(counter,
					 to / HELD_UNIT - from / HELD_UNIT,
					 HELD_BATCH);
}

void charge_set_held(struct charge *charge, unsigned long held,
		     unsigned long backed)
{
	change_held(&charge->account->held, charge->held, held);
	change_held(&machine_backed, charge->backed, backed);
	charge->held = held;
	charge->backed = backed;
}

void charge_add_kmem(struct charge *charge, long bytes)
{
	percpu_counter_add_batch(&charge->account->kmem, bytes, KMEM_BATCH);
	charge->kmem += bytes;
}

struct account *charge_move(struct charge *charge, struct account *account)
{
	struct charge old = *charge;

	charge_set_held(charge, 0, 0);
	charge_add_kmem(charge, -old.kmem);
	charge->account = account;
	if (account) {
		charge_set_held(charge, old.held, old.backed);
		charge_add_kmem(charge, old.kmem);
	}
	return old.account;
}

static bool has_room(struct percpu_counter *used, unsigned long more,
		     unsigned long limit, s32 batch)
{
	/* Far above any use, and far enough below overflow. */
	s64 room = min(limit, LONG_MAX / 2UL) - more;

	return !limit || __percpu_counter_compare(used, room, batch) <= 0;
}

static bool may_hold(struct percpu_counter *held, unsigned long more,
		     unsigned long limit)
{
	return has_room(held, more / HELD_UNIT, DIV_ROUND_UP(limit, HELD_UNIT),
			HELD_BATCH);
}

bool charge_may_hold(const struct charge *charge, unsigned long more)
{
	return may_hold(&charge->account->held, more,
			READ_ONCE(kspan_params.user_limit)) &&
	       may_hold(&machine_backed, more + charge->held - charge->backed,
			READ_ONCE(kspan_params.machine_limit));
}

bool charge_kmem_fits(const struct charge *charge, unsigned int times)
{
	size_t heap = size_mul(READ_ONCE(kspan_params.heap_kmem_limit), times);
	size_t user = size_mul(READ_ONCE(kspan_params.user_kmem_limit), times);

	return (!heap || charge->kmem <= heap) &&
	       has_room(&charge->account->kmem, 0, user, KMEM_BATCH);
}

int accounts_init(void)
{
	return percpu_counter_init(&machine_backed, 0, GFP_KERNEL);
}

void accounts_exit(void)
{
	percpu_counter_destroy(&machine_backed);
}

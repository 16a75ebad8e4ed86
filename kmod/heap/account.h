/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What each user and the machine have in use, and the limits on that. The
 * counters are per CPU, so a steady process writes no shared cache line.
 */
#ifndef KSPAN_HEAP_ACCOUNT_H
#define KSPAN_HEAP_ACCOUNT_H

#include <linux/percpu_counter.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

struct account {
	kuid_t uid;
	refcount_t refs;
	struct hlist_node hash;
	struct percpu_counter held;
	struct percpu_counter kmem;
};

/**
 * struct charge - one heap's part of the totals, in bytes
 * @account: Whose it is; counted.
 * @held: As the heap claims. Counts against its own user.
 * @backed: As much of @held as takes memory. Only this counts against others,
 *	so that a claim which costs nothing cannot exhaust the machine's limit.
 * @kmem: Kernel memory.
 *
 * The holder serialises calls on one charge.
 */
struct charge {
	struct account *account;
	unsigned long held;
	unsigned long backed;
	unsigned long kmem;
};

/* Returns NULL if out of memory. */
struct account *account_get(kuid_t uid);
void account_put(struct account *account);

/* Moves @charge to @account, or lifts it if NULL. Returns the old account. */
struct account *charge_move(struct charge *charge, struct account *account);

void charge_set_held(struct charge *charge, unsigned long held,
		     unsigned long backed);
bool charge_may_hold(const struct charge *charge, unsigned long more);

void charge_add_kmem(struct charge *charge, long bytes);

/* Whether kernel memory is within @times its limits. */
bool charge_kmem_fits(const struct charge *charge, unsigned int times);

int accounts_init(void);
void accounts_exit(void);

#endif /* KSPAN_HEAP_ACCOUNT_H */

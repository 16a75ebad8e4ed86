// SPDX-License-Identifier: MIT
/* Builds a list from a pool, and frees all of it with one call. */
#include <err.h>
#include <kspan.h>
#include <stdio.h>

struct node {
	struct node *next;
	long value;
};

int main(void)
{
	struct node *list = NULL, *node;
	struct kspan_pool *pool;
	long sum = 0;

	pool = kspan_pool_create(sizeof(*node), 0, KSPAN_POOL_UNLOCKED);
	if (!pool)
		err(1, "kspan_pool_create");

	for (long value = 1; value <= 1000; value++) {
		node = kspan_pool_alloc(pool);
		if (!node)
			err(1, "kspan_pool_alloc");
		*node = (struct node) { list, value };
		list = node;
	}
	for (node = list; node; node = node->next)
		sum += node->value;
	printf("sum %ld\n", sum);

	kspan_pool_destroy(pool);
	return 0;
}

// SPDX-License-Identifier: MIT
/* Workloads that build something up, then free all of it. */
#include "tools/bench/workloads/workload.h"

#define APPENDS_PER_BUFFER	64
#define MAX_APPEND		256

struct node {
	struct node *left, *right;
	size_t weight;
};

static size_t free_round(struct worker *worker)
{
	unsigned char **slots = worker->slots;
	size_t count = worker->size;

	for (size_t i = 0; i < count; i++)
		block_free(slots[i], i);
	return count;
}

static size_t rounds_fixed(struct worker *worker)
{
	unsigned char **slots = worker->slots;
	size_t count = worker->size;

	for (size_t i = 0; i < count; i++)
		slots[i] = block_new(16, i);
	worker->small_bytes += count * 16;
	return free_round(worker);
}

static size_t rounds_mixed(struct worker *worker)
{
	unsigned char **slots = worker->slots;
	size_t count = worker->size, total = 0;

	for (size_t i = 0; i < count; i++) {
		size_t size = (16 + i) % 8192 + 1;

		slots[i] = block_new(size, i);
		total += size;
	}
	worker->small_bytes += total;
	return free_round(worker);
}

static struct node *tree_build(size_t weight)
{
	struct node *node = malloc(sizeof(*node));

	verify(node);
	node->weight = weight;
	node->left = weight > 1 ? tree_build(weight / 2) : NULL;
	node->right = weight > 2 ? tree_build((weight - 1) / 2) : NULL;
	return node;
}

static size_t tree_free(struct node *node)
{
	size_t weight = 1;

	if (node->left)
		weight += tree_free(node->left);
	if (node->right)
		weight += tree_free(node->right);
	verify(weight == node->weight);
	free(node);
	return weight;
}

static size_t tree(struct worker *worker)
{
	worker->small_bytes += worker->size * sizeof(struct node);
	return tree_free(tree_build(worker->size));
}

/* Buffers grow in turn, each by its own stride, with no spare capacity. */
static size_t realloc_many(struct worker *worker)
{
	unsigned char **slots = worker->slots;
	size_t count = worker->size;

	slots_fill(slots, count);
	for (size_t appends = 1; appends <= APPENDS_PER_BUFFER; appends++) {
		for (size_t i = 0; i < count; i++) {
			size_t size = appends * (1 + i * 37 % MAX_APPEND);

			slots[i] = realloc(slots[i], size + 1);
			verify(slots[i]);
			slots[i][size] = appends;
		}
	}
	return free_round(worker) * APPENDS_PER_BUFFER;
}

/* One buffer grows by a quarter at a time. An operation is a MiB of it. */
static size_t realloc_huge(struct worker *worker)
{
	size_t goal = worker->size * MIB, size = 0, at = 0;
	unsigned char *buffer = NULL;

	while (size < goal) {
		size += size / 4 + TOUCH_STRIDE;
		if (size > goal)
			size = goal;
		buffer = realloc(buffer, size);
		verify(buffer);
		for (; at < size; at += TOUCH_STRIDE)
			buffer[at] = at / TOUCH_STRIDE;
	}
	for (at = 0; at < goal; at += 17 * TOUCH_STRIDE)
		verify(buffer[at] == (unsigned char)(at / TOUCH_STRIDE));
	free(buffer);
	return worker->size;
}

const struct workload batch_workloads[] = {
	{ "rounds-fixed", rounds_fixed, .sizes = { 1000, 10000, 100000 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 32 },
	{ "rounds-mixed", rounds_mixed, .sizes = { 1000, 10000 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 4 * KIB },
	{ "tree", tree, .sizes = { 10000, 100000 }, .threads = { 1, 2, 8 },
	  .unit_bytes = 32 },
	{ "realloc-many", realloc_many, .sizes = { 100, 1000 },
	  .threads = { 1, 2, 8 }, .unit_bytes = 16 * KIB },
	{ "realloc-huge", realloc_huge, .sizes = { 5, 50 }, .threads = { 1 },
	  .unit_bytes = 3 * MIB },
	{}
};

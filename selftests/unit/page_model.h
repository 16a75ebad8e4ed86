/* SPDX-License-Identifier: GPL-2.0-only */
/* A page heap beside a plain array that says what each of its pages is. */
#ifndef SELFTESTS_PAGE_MODEL_H
#define SELFTESTS_PAGE_MODEL_H

#include "kmod/pagecache/request.h"
#include "selftests/common.h"

#define MODEL_PAGES	(8 * HUGE_PAGES)

/* Where a model may start: at either end, or astride nodes of every level. */
#define BASE_BOTTOM	0UL
#define BASE_MIDDLE	(KSPAN_PAGE_LIMIT / 2 - MODEL_PAGES / 2)
#define BASE_TOP	(KSPAN_PAGE_LIMIT - MODEL_PAGES)

/* Sparing is policy, so to the model a spared page is a dirty one. */
enum page_kind { PAGE_HELD, PAGE_CLEAN, PAGE_DIRTY };

struct model {
	struct page_heap heap;
	unsigned long base;
	unsigned long spans_made;
	unsigned long nodes_made;
	u8 kinds[MODEL_PAGES];
};

/* Makes @spares hold exactly @count objects, and keeps @made in step. */
void prealloc_set(struct prealloc *spares, unsigned long count, size_t size,
	       unsigned long *made);

/* Checks that only the root is empty, and counts the nodes below it. */
unsigned long map_validate(const struct page_map *map);

/* Gives no more spares than are said to suffice, so that using more crashes. */
void heap_prealloc(struct model *model);
void heap_drain(struct model *model);

/* Checks each invariant that the headers state, and the count of spares. */
void heap_validate(const struct model *model);

/* Frees the heap's metadata, all of which must turn up. */
void heap_destroy(struct model *model);

/* All pages start out held. */
void model_init(struct model *model, unsigned long base, size_t page_size);

/* heap_validate(), and that the heap and the model agree on every page. */
void model_validate(const struct model *model);

void model_set(struct model *model, u64 run, enum page_kind kind);
unsigned long model_count(const struct model *model, u64 run,
			  enum page_kind kind);
unsigned long model_longest(const struct model *model, enum page_kind kind);

/* Puts @run into the heap and the model alike. */
void model_put(struct model *model, u64 run);

/* Any range, in any state. */
u64 model_random_run(const struct model *model, uint64_t *seed);

/* A run of held pages, or zero. */
u64 model_random_held(const struct model *model, uint64_t *seed);

static inline u64 model_whole(const struct model *model)
{
	return kspan_run(model->base, MODEL_PAGES, KSPAN_CLEAN);
}

static inline enum page_kind kind_of(enum kspan_state state)
{
	return state == KSPAN_CLEAN ? PAGE_CLEAN : PAGE_DIRTY;
}

#endif /* SELFTESTS_PAGE_MODEL_H */

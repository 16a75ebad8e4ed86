// SPDX-License-Identifier: MIT
#include "libshim/heap/descriptor.h"
#include "libshim/pages/shard.h"

/* A pile may have this much in holes, and one for so many descriptors. */
#define HOLE_BYTES_FLOOR	(16 * KiB)
#define USED_PER_HOLE		2
#define MAX_EXCESS		((long)HOLE_BYTES_FLOOR * USED_PER_HOLE)

/* A pile's first layers share pages with other tables. The rest are pages. */
#define THIN_LAYER_BYTES	(1 * KiB)
#define THIN_LAYERS		8
#define LAYER_BYTES		(16 * KiB)

#define NR_SIZES		3

static const unsigned int sizes[NR_SIZES] = {
	CACHE_LINE, 2 * CACHE_LINE,
	round_up(sizeof(struct span) + SPAN_MAX_BLOCKS / 8, CACHE_LINE),
};

struct layer {
	struct layer *below, *above;
	char *start;
	u32 bytes;
	u32 height;
};

/**
 * struct pile - descriptors of one size in one shard
 * @lock: Nests within a class's.
 * @holes: The free ones below @top, which have no length.
 * @top: The end of the highest.
 * @layer: Has @top. Only one layer above it is not thin.
 * @dropped: Layers that take no memory, chained by @below.
 * @size: Of a descriptor, once there has been any.
 * @excess: The bytes of @holes times USED_PER_HOLE, less the bytes in use.
 */
struct pile {
	struct lock lock;
	struct hlist_head holes;
	char *top;
	struct layer *layer;
	struct layer *dropped;
	long size;
	long excess;
} __aligned(CACHE_LINE);

static struct pile piles[NR_SHARDS * NR_SIZES];

/* Whether a shard's piles need packing. */
static bool loose[NR_SHARDS];

/* Apart from their memory. Its lock is taken only under a pile's. */
static struct meta_pool layers;

static unsigned int size_index(unsigned int blocks)
{
	return (blocks > (sizes[0] - sizeof(struct span)) * 8) +
	       (blocks > (sizes[1] - sizeof(struct span)) * 8);
}

static struct layer *new_layer(bool thin)
{
	size_t bytes = thin ? THIN_LAYER_BYTES : max(LAYER_BYTES, os_page_size());
	char *start = thin ? meta_alloc(bytes) : meta_alloc_pages(bytes);
	struct layer *layer = start ? meta_take(&layers, sizeof(*layer)) : NULL;

	if (layer)
		*layer = (struct layer){ .start = start, .bytes = bytes };
	return layer;
}

static struct layer *add_layer(struct pile *pile)
{
	struct layer *below = pile->layer, *layer = pile->dropped;
	unsigned int height = below ? below->height + 1 : 0;

	if (layer) {
		pile->dropped = layer->below;
		meta_reuse_pages(layer->bytes);
	} else {
		layer = new_layer(height < THIN_LAYERS);
		if (!layer)
			return NULL;
	}
	layer->below = below;
	layer->height = height;
	if (below)
		below->above = layer;
	return layer;
}

static noinline bool climb(struct pile *pile)
{
	struct layer *layer = pile->layer;

	layer = layer && layer->above ? layer->above : add_layer(pile);
	if (!layer)
		return false;
	pile->layer = layer;
	pile->top = layer->start;
	return true;
}

/* Lets go of the lock for the system call, or a class's lock could wait on it. */
static void descend(struct pile *pile)
{
	struct layer *left = pile->layer, *far = left->above;

	pile->layer = left->below;
	pile->top = pile->layer->start +
		    pile->layer->bytes / pile->size * pile->size;
	if (!far || far->height < THIN_LAYERS)
		return;

	left->above = NULL;
	lock_release(&pile->lock);
	meta_drop_pages(far->start, far->bytes);
	lock_acquire(&pile->lock);
	far->below = pile->dropped;
	pile->dropped = far;
}

static struct span *take_hole(struct pile *pile, struct span *hole)
{
	hlist_del(&hole->link);
	pile->excess -= USED_PER_HOLE * pile->size;
	return hole;
}

static struct span *take_top(struct pile *pile, size_t size)
{
	struct layer *layer = pile->layer;

	if ((!layer || pile->top + size > layer->start + layer->bytes) &&
	    !climb(pile))
		return NULL;
	pile->size = size;
	pile->top += size;
	return (struct span *)(pile->top - size);
}

struct span *descriptor_take(unsigned int shard, unsigned int class,
			     char *start, unsigned int blocks)
{
	unsigned int index = shard * NR_SIZES + size_index(blocks);
	struct pile *pile = &piles[index];
	struct span *span;

	lock_acquire(&pile->lock);
	span = first_span(&pile->holes);
	span = span ? take_hole(pile, span) :
		      take_top(pile, sizes[index % NR_SIZES]);
	if (span) {
		pile->excess -= pile->size;
		span_init(span, shard, class, start, blocks);
		span->pile = index;
	}
	lock_release(&pile->lock);
	return span;
}

void descriptor_give(struct span *span)
{
	struct pile *pile = &piles[span->pile];

	lock_acquire(&pile->lock);
	span->length = 0;
	hlist_add_head(&span->link, &pile->holes);
	pile->excess += (USED_PER_HOLE + 1) * pile->size;
	if (unlikely(pile->excess > MAX_EXCESS))
		WRITE_ONCE(loose[span->shard], true);
	lock_release(&pile->lock);
}

static void move(struct span *to, const struct span *span, size_t size)
{
	memcpy(to, span, size);
	if (span->used < span->blocks) {
		*to->link.pprev = &to->link;
		if (to->link.next)
			to->link.next->pprev = &to->link.next;
	}
	span_map_pages(to);
}

/* With the lock of class @locked. Returns the descriptor in the way, if any. */
static struct span *lower_top(struct pile *pile, unsigned int locked)
{
	/* Further than it must, so that the next free need not come here. */
	while (pile->excess > MAX_EXCESS / 2) {
		struct span *span;

		if (pile->top == pile->layer->start) {
			if (locked)
				break;
			descend(pile);
			continue;
		}
		span = (struct span *)(pile->top - pile->size);
		if (!span->length)
			take_hole(pile, span);
		else if (span->class == locked && span->filed)
			move(take_hole(pile, first_span(&pile->holes)), span,
			     pile->size);
		else
			return span;
		span->length = 0;
		pile->top -= pile->size;
	}
	return NULL;
}

/* Lowers the top past holes. Returns the class that is in the way, or zero. */
static unsigned int skim(struct pile *pile)
{
	const struct span *span;
	unsigned int class;

	lock_acquire(&pile->lock);
	span = lower_top(pile, 0);
	class = span ? span->class : 0;
	lock_release(&pile->lock);
	return class;
}

/* Returns false at one that is not filed, whose holder will come here after. */
static bool move_class(struct pile *pile, unsigned int class,
		       struct lock *class_lock)
{
	const struct span *span;
	bool stuck;

	lock_acquire(class_lock);
	lock_acquire(&pile->lock);
	span = lower_top(pile, class);
	stuck = span && span->class == class;
	if (stuck)
		WRITE_ONCE(loose[span->shard], true);
	lock_release(&pile->lock);
	lock_release(class_lock);
	return !stuck;
}

static noinline void pack(unsigned int shard, class_lock_finder *lock_of)
{
	WRITE_ONCE(loose[shard], false);
	for (unsigned int i = 0; i < NR_SIZES; i++) {
		struct pile *pile = &piles[shard * NR_SIZES + i];
		unsigned int class;

		do
			class = skim(pile);
		while (class && move_class(pile, class, lock_of(shard, class)));
	}
}

void descriptors_pack(unsigned int shard, class_lock_finder *lock_of)
{
	if (unlikely(READ_ONCE(loose[shard])))
		pack(shard, lock_of);
}

void descriptors_each_lock(unsigned int shard, lock_visitor *visit)
{
	for (unsigned int i = 0; i < NR_SIZES; i++)
		visit(&piles[shard * NR_SIZES + i].lock);
}

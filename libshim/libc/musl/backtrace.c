// SPDX-License-Identifier: MIT
/*
 * musl has no backtrace(), so libshim.mk links a private copy of the compiler's
 * unwinder. It finds each object's tables by the PT_GNU_EH_FRAME segment.
 */
#include <unwind.h>

#include "libshim/base/extent.h"
#include "libshim/base/libc.h"

/* The start of glibc's struct dl_find_object. */
struct found_object {
	u64 flags;
	struct extent extent;
	void *link_map;
	void *unwind_index;
};

struct search {
	const void *address;
	struct found_object *found;
};

struct walk {
	void **frames;
	int depth;
	int most;
};

static int match_object(struct dl_phdr_info *object, size_t size, void *data)
{
	struct search *search = data;
	struct extent extent = extent_of(object);

	if (!extent_holds(extent, search->address))
		return 0;
	*search->found = (struct found_object){
		.extent = extent,
		.unwind_index = segment_of(object, PT_GNU_EH_FRAME),
	};
	return 1;
}

/* musl-gcc wraps a compiler for glibc, whose unwinder asks for this. */
int find_object(void *address, struct found_object *found)
	__asm__("_dl_find_object");

int find_object(void *address, struct found_object *found)
{
	struct search search = { address, found };

	return dl_iterate_phdr(match_object, &search) ? 0 : -1;
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *data)
{
	struct walk *walk = data;
	void *address = (void *)_Unwind_GetIP(frame);

	if (!address || walk->depth == walk->most)
		return _URC_END_OF_STACK;
	walk->frames[walk->depth++] = address;
	return _URC_NO_REASON;
}

int libc_backtrace(void **frames, int most)
{
	struct walk walk = { .frames = frames, .most = most };
	struct found_object own;

	/* Without tables for its own code, the unwinder aborts. */
	if (!find_object(libc_backtrace, &own) && own.unwind_index)
		_Unwind_Backtrace(note_frame, &walk);
	return walk.depth;
}

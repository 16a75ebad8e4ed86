/* SPDX-License-Identifier: MIT */
/* Stacks, the live samples, and the sums of all samples by stack. */
#ifndef LIBSHIM_PROFILE_TABLE_H
#define LIBSHIM_PROFILE_TABLE_H

#include "libshim/base/lock.h"

#define TRACE_MAX_FRAMES 64

/* The stack of an allocation, from the program's unwind tables. */
struct trace {
	unsigned int depth;
	void *frames[TRACE_MAX_FRAMES];	/* return addresses, innermost first */
};

/* Loads the unwinder, which cannot be done from within malloc. */
void trace_prepare(void);

/* Leaves out libshim's frames. Gives at least one: @caller, if no better. */
void trace_take(struct trace *trace, void *caller);

/* Their holders may allocate, so these come before all other locks. */
void trace_each_lock(lock_visitor *visit);

struct estimate {
	unsigned long blocks;
	unsigned long bytes;
};

/* One stack. It lasts for good, and only its estimates change. */
struct site {
	struct site *older;
	struct site *chain;
	struct estimate live;
	struct estimate ever;
	unsigned int depth;
	void *frames[];
};

/* A live block that was sampled. */
struct sample {
	struct sample *chain;	/* in the hash table */
	struct site *site;	/* where it was allocated */
	void *block;
	size_t size;		/* what the program asked for */
	size_t usable;		/* what it would have got, if not sampled */
	double weight;		/* how many such blocks it stands for */
};

/* Stores a copy of @sample, if there is memory for it. */
void samples_add(const struct sample *sample, const struct trace *trace);

/* Removes @block's sample, if it has one, for either of the next two calls. */
struct sample *samples_take(const void *block);
void samples_put_back(struct sample *sample, size_t size);
void samples_discard(struct sample *sample);

/* Sites are read without a lock, so that a signal handler can. */
const struct site *newest_site(void);

void samples_each_lock(lock_visitor *visit);

#endif /* LIBSHIM_PROFILE_TABLE_H */

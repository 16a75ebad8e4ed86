// SPDX-License-Identifier: MIT
#include "libshim/base/extent.h"
#include "libshim/base/libc.h"
#include "libshim/profile/table.h"

/*
 * An unwinder may hold a lock that fork() would copy: before glibc 2.35, the
 * loader's. So a thread unwinds only while it holds one of these, and fork()
 * takes them all. A sample never waits for one: its thread may hold that lock.
 */
#define NR_PERMITS 64
static struct lock permits[NR_PERMITS];

/* fork() takes this first, lest new samples keep beating it to a permit. */
static struct lock forking;

/* Found once, to spare each sample the loader's lock. Either may be empty. */
static struct extent libshim, unwinder;

/*
 * A static program registers its unwind tables in its first plain constructor
 * and withdraws them in its last plain destructor. Outside, backtrace() aborts.
 */
static bool registered, wanted, ready;

static void set_extent(struct extent *extent, struct extent value)
{
	WRITE_ONCE(extent->start, value.start);
	WRITE_ONCE(extent->end, value.end);
}

static bool lies_in(const void *address, const struct extent *extent)
{
	return extent_holds((struct extent){ READ_ONCE(extent->start),
					     READ_ONCE(extent->end) }, address);
}

/* The program comes first. If libshim is part of it, its frames stay. */
static int note_object(struct dl_phdr_info *object, size_t size, void *seen)
{
	struct extent extent = extent_of(object);

	if ((*(int *)seen)++ && extent_holds(extent, trace_take))
		set_extent(&libshim, extent);
	if (strstr(object->dlpi_name, "libgcc_s.so"))
		set_extent(&unwinder, extent);
	return 0;
}

void trace_prepare(void)
{
	void *frame;
	int seen = 0;

	WRITE_ONCE(wanted, true);
	if (!READ_ONCE(registered) || !libc_backtrace(&frame, 1))
		return;
	dl_iterate_phdr(note_object, &seen);
	__atomic_store_n(&ready, true, __ATOMIC_RELEASE);
}

static __attribute__((constructor)) void after_registration(void)
{
	WRITE_ONCE(registered, true);
	if (READ_ONCE(wanted))
		trace_prepare();
}

static __attribute__((destructor)) void before_withdrawal(void)
{
	WRITE_ONCE(registered, false);
	WRITE_ONCE(ready, false);
}

static int unwind(void **frames)
{
	if (READ_ONCE(forking.state) != LOCK_FREE)
		return 0;

	for (size_t i = 0; i < NR_PERMITS; i++) {
		int depth;

		if (!lock_try(&permits[i]))
			continue;
		depth = libc_backtrace(frames, TRACE_MAX_FRAMES);
		lock_open(&permits[i]);
		return depth;
	}
	return 0;
}

void trace_take(struct trace *trace, void *caller)
{
	int depth = 0, first = 0;

	/* The unwinder allocates under its own lock, for a JIT's tables. */
	if (__atomic_load_n(&ready, __ATOMIC_ACQUIRE) &&
	    !lies_in(caller, &unwinder))
		depth = unwind(trace->frames);
	while (first < depth && trace->frames[first] != caller)
		first++;
	while (first < depth && lies_in(trace->frames[first], &libshim))
		first++;

	trace->depth = max(depth - first, 1);
	trace->frames[0] = caller;
	memmove(trace->frames, trace->frames + first,
		(depth - first) * sizeof(*trace->frames));
}

void trace_each_lock(lock_visitor *visit)
{
	visit(&forking);
	for (size_t i = 0; i < NR_PERMITS; i++)
		visit(&permits[i]);
}

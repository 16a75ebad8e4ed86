// SPDX-License-Identifier: MIT
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include "libshim/profile/table.h"

/*
 * A static program registers its unwind tables in its first plain constructor
 * and withdraws them in its last plain destructor. Outside, backtrace() aborts.
 */
static bool registered, wanted, ready;

/* The file that holds the code at @address; "" for the program itself. */
static const char *module_of(void *address)
{
	struct dl_find_object found;

	return _dl_find_object(address, &found) ? "" :
						  found.dlfo_link_map->l_name;
}

void trace_prepare(void)
{
	void *frame;

	WRITE_ONCE(wanted, true);
	if (READ_ONCE(registered))
		WRITE_ONCE(ready, backtrace(&frame, 1));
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

void trace_take(struct trace *trace, void *caller)
{
	const char *libshim = module_of(trace_take);
	int depth = 0, first = 0;

	/* The unwinder allocates under its own lock, for a JIT's tables. */
	if (READ_ONCE(ready) && !strstr(module_of(caller), "libgcc_s"))
		depth = backtrace(trace->frames, TRACE_MAX_FRAMES);
	while (first < depth && trace->frames[first] != caller)
		first++;
	while (first < depth && *libshim &&
	       module_of(trace->frames[first]) == libshim)
		first++;

	trace->depth = max(depth - first, 1);
	trace->frames[0] = caller;
	memmove(trace->frames, trace->frames + first,
		(depth - first) * sizeof(*trace->frames));
}

/* SPDX-License-Identifier: MIT */
/* The stack of an allocation, from the program's unwind tables. */
#ifndef LIBSHIM_PROFILE_TRACE_H
#define LIBSHIM_PROFILE_TRACE_H

#define TRACE_MAX_FRAMES 64

struct trace {
	unsigned int depth;
	void *frames[TRACE_MAX_FRAMES];	/* return addresses, innermost first */
};

/* Loads the unwinder, which cannot be done from within malloc. */
void trace_prepare(void);

/* Leaves out libshim's frames. Gives at least one: @caller, if no better. */
void trace_take(struct trace *trace, void *caller);

#endif /* LIBSHIM_PROFILE_TRACE_H */

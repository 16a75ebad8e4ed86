/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kspan

#if !defined(KSPAN_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KSPAN_TRACE_H

#include <linux/tracepoint.h>

#include "kmod/compat.h"
#include "kmod/pagecache/age.h"

TRACE_DEFINE_ENUM(KSPAN_CLEAN);
TRACE_DEFINE_ENUM(KSPAN_DIRTY);
TRACE_DEFINE_ENUM(KSPAN_SPARED);
TRACE_DEFINE_ENUM(KSPAN_ZEROED);
TRACE_DEFINE_ENUM(DROP_COLD);
TRACE_DEFINE_ENUM(DROP_DEMAND);
TRACE_DEFINE_ENUM(DROP_BUDGET);
TRACE_DEFINE_ENUM(DROP_PRESSURE);
TRACE_DEFINE_ENUM(DROP_TRIM);

/* Collections and drops run in other tasks, so each event names the owner. */
DECLARE_EVENT_CLASS(kspan_pages,
	TP_PROTO(struct mm_struct *mm, u64 run, unsigned int detail),
	TP_ARGS(mm, run, detail),

	TP_STRUCT__entry(
		__field(u64, address)
		__field(u64, bytes)
		__field(pid_t, owner)
		__field(unsigned int, detail)
	),

	TP_fast_assign(
		struct task_struct *owner;

		rcu_read_lock();
		owner = mm == current->mm ? current : mm_owner(mm);
		__entry->owner = owner ? task_tgid_nr(owner) : 0;
		rcu_read_unlock();
		__entry->address = pages_to_bytes(kspan_run_first(run));
		__entry->bytes = pages_to_bytes(kspan_run_pages(run));
		__entry->detail = detail;
	),

	TP_printk("owner=%d address=%#llx bytes=%llu state=%s",
		  __entry->owner, __entry->address, __entry->bytes,
		  __print_symbolic(__entry->detail,
				   { KSPAN_CLEAN, "clean" },
				   { KSPAN_DIRTY, "dirty" },
				   { KSPAN_SPARED, "spared" },
				   { KSPAN_ZEROED, "zeroed" }))
);

DEFINE_EVENT(kspan_pages, kspan_get,
	TP_PROTO(struct mm_struct *mm, u64 run, unsigned int state),
	TP_ARGS(mm, run, state)
);

DEFINE_EVENT(kspan_pages, kspan_put,
	TP_PROTO(struct mm_struct *mm, u64 run, unsigned int state),
	TP_ARGS(mm, run, state)
);

DEFINE_EVENT_PRINT(kspan_pages, kspan_drop,
	TP_PROTO(struct mm_struct *mm, u64 run, unsigned int cause),
	TP_ARGS(mm, run, cause),

	TP_printk("owner=%d address=%#llx bytes=%llu cause=%s",
		  __entry->owner, __entry->address, __entry->bytes,
		  __print_symbolic(__entry->detail,
				   { DROP_COLD, "cold" },
				   { DROP_DEMAND, "demand" },
				   { DROP_BUDGET, "budget" },
				   { DROP_PRESSURE, "pressure" },
				   { DROP_TRIM, "trim" }))
);

#endif /* KSPAN_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kmod/heap
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between kernels and their configurations. Distributions
 * backport interfaces, so none is told by a version number.
 */
#ifndef KSPAN_COMPAT_H
#define KSPAN_COMPAT_H

#include <linux/cred.h>
#include <linux/list_lru.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/rmap.h>
#include <linux/sched/coredump.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/swap.h>
#include <linux/workqueue.h>

#ifdef KSPAN_PROBING

#if __has_include("linux/sched/exec_state.h")
#include <linux/sched/exec_state.h>
#endif

/*
 * Kbuild compiles this part once, and defines in probed.h the name of each
 * probe that draws no diagnostic. The comments say when mainline changed.
 */
#define PROBE(name, ...)						\
static inline void name(struct mm_struct *mm, struct vm_area_struct *vma) \
{									\
	(void)(__VA_ARGS__);						\
}

enum lru_status probe_walker(struct list_head *item, struct list_lru_one *list,
			     void *arg);

/* 6.2 to 6.8 */
PROBE(HAVE_PERCPU_RSS, percpu_counter_sum_positive(&mm->rss_stat[0]))
PROBE(HAVE_VM_FLAGS_MOD, vm_flags_mod(vma, 0, 0))
PROBE(HAVE_ACCOUNT_RECLAIMED, mm_account_reclaimed_pages(0))
PROBE(HAVE_GUP_WITHOUT_VMAS, get_user_pages_remote(mm, 0, 0, 0, NULL, NULL))
PROBE(HAVE_SHRINKER_ALLOC, shrinker_alloc(0, "probe"))
PROBE(HAVE_LIST_LRU_OBJ, list_lru_add_obj(NULL, NULL))
PROBE(HAVE_TRY_SHARE_PMD, folio_try_share_anon_rmap_pmd(NULL, NULL))
/* 6.13 to 6.18 */
PROBE(HAVE_LOCKLESS_WALKER, list_lru_walk(NULL, probe_walker, NULL, 0))
PROBE(HAVE_SHORT_ALLOC_FOLIO, vma_alloc_folio(GFP_KERNEL, 0, vma, 0))
PROBE(HAVE_DFL_WQ, system_dfl_wq)
PROBE(HAVE_MM_FLAGS_TEST, mm_flags_test(MMF_UNSTABLE, mm))
/* 7.2 and 7.3 */
PROBE(HAVE_EXEC_STATE, current->exec_state->dumpable)
PROBE(HAVE_TASK_EUID, task_euid(current))
PROBE(HAVE_ANON_PGOFF, vma_start_anon_pgoff(vma))

#else /* !KSPAN_PROBING */

#include <probed.h>

/* Kbuild defines EXPORTED_name if the kernel exports "name" to all modules. */
#if defined(EXPORTED_zap_vma_range)
#define ZAP_EXPORT	"zap_vma_range"
#elif defined(EXPORTED_zap_page_range_single)
#define ZAP_EXPORT	"zap_page_range_single"
#define zap_vma_range(vma, start, size) \
	zap_page_range_single(vma, start, size, NULL)
#elif defined(EXPORTED_zap_page_range)
#define ZAP_EXPORT	"zap_page_range"
#define zap_vma_range	zap_page_range
#else
#define ZAP_EXPORT	""
#define zap_vma_range(...) BUILD_BUG()
#endif
#define HAVE_ZAP_EXPORT	(sizeof(ZAP_EXPORT) > 1)

#ifndef __cond_lock
#define __cond_lock(lock, taken) ((void)(lock), (taken))
#endif

#ifndef FOLIO_MAPPING_ANON
#define FOLIO_MAPPING_ANON	PAGE_MAPPING_ANON
#define FOLIO_MAPPING_FLAGS	PAGE_MAPPING_FLAGS
#endif

#ifndef VM_SHADOW_STACK
#define VM_SHADOW_STACK VM_NONE
#endif

#ifndef VM_SEALED
#define VM_SEALED VM_NONE
#endif

/* Whether page tables outlast a walk made with interrupts off. */
#define CAN_WALK_LOCKLESS \
	(IS_ENABLED(CONFIG_HAVE_FAST_GUP) || IS_ENABLED(CONFIG_HAVE_GUP_FAST))

/* get_mm_counter() leaves out what each CPU has counted lately. */
#if !defined(HAVE_PERCPU_RSS) || !defined(CONFIG_SMP)
#define mm_counter_exact	get_mm_counter
#define mm_counter_at_most	get_mm_counter
#else
static inline unsigned long mm_counter_exact(struct mm_struct *mm, int member)
{
	return percpu_counter_sum_positive(&mm->rss_stat[member]);
}

static inline unsigned long mm_counter_at_most(struct mm_struct *mm, int member)
{
	return get_mm_counter(mm, member) +
	       percpu_counter_batch * num_online_cpus();
}
#endif

#ifndef HAVE_VM_FLAGS_MOD
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set,
				vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#ifndef HAVE_ACCOUNT_RECLAIMED
static inline void mm_account_reclaimed_pages(unsigned long pages)
{
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab += pages;
}
#endif

#ifndef HAVE_GUP_WITHOUT_VMAS
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#ifndef HAVE_TRY_SHARE_PMD
static inline int folio_try_share_anon_rmap_pmd(struct folio *folio,
						struct page *page)
{
	return page_try_share_anon_rmap(page);
}
#endif

#ifndef HAVE_ANON_PGOFF
#define vma_start_anon_pgoff(vma) ((vma)->vm_pgoff)
#endif

#ifndef HAVE_SHORT_ALLOC_FOLIO
#define alloc_small_folio(gfp, vma, address) \
	vma_alloc_folio(gfp, 0, vma, address, false)
#else
#define alloc_small_folio(gfp, vma, address) \
	vma_alloc_folio(gfp, 0, vma, address)
#endif

#ifndef HAVE_LIST_LRU_OBJ
#define list_lru_add_obj list_lru_add
#define list_lru_del_obj list_lru_del
#endif

#ifndef HAVE_LOCKLESS_WALKER
#define LRU_WALKER(name, item, arg)					\
	enum lru_status name(struct list_head *item,			\
			     struct list_lru_one *list, spinlock_t *lock, \
			     void *arg)
#else
#define LRU_WALKER(name, item, arg)					\
	enum lru_status name(struct list_head *item,			\
			     struct list_lru_one *list, void *arg)
#endif

/* Starts a shrinker like @model over @lru, which this initialises. */
#ifndef HAVE_SHRINKER_ALLOC
#ifdef CONFIG_MEMCG_KMEM
#define list_lru_bind(lru, shrinker) ((lru)->shrinker_id = (shrinker)->id)
#else
static inline void list_lru_bind(struct list_lru *lru,
				 struct shrinker *shrinker)
{
}
#endif

static inline struct shrinker *shrinker_start(struct shrinker *model,
					      struct list_lru *lru)
{
	if (list_lru_init_memcg(lru, model))
		return NULL;
	if (register_shrinker(model, KBUILD_MODNAME)) {
		list_lru_destroy(lru);
		return NULL;
	}
	/* A module cannot have the id before the shrinker is live. */
	list_lru_bind(lru, model);
	return model;
}

#define shrinker_free unregister_shrinker
#else
static inline struct shrinker *shrinker_start(struct shrinker *model,
					      struct list_lru *lru)
{
	struct shrinker *live = shrinker_alloc(model->flags, KBUILD_MODNAME);

	if (!live || list_lru_init_memcg(lru, live)) {
		shrinker_free(live);
		return NULL;
	}
	live->count_objects = model->count_objects;
	live->scan_objects = model->scan_objects;
	live->seeks = model->seeks;
	live->batch = model->batch;
	shrinker_register(live);
	return live;
}
#endif

#ifndef HAVE_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#ifndef HAVE_TASK_EUID
#define task_euid(task) task_cred_xxx(task, euid)
#endif

#ifndef HAVE_MM_FLAGS_TEST
#define mm_flags_test(flag, mm) test_bit(flag, &(mm)->flags)
#endif

/* Of a task that has an mm. Needs RCU and task_lock(). */
#ifndef HAVE_EXEC_STATE
static inline bool task_is_dumpable(struct task_struct *task)
{
	return get_dumpable(task->mm) == SUID_DUMP_USER;
}
#else
#include <linux/sched/exec_state.h>

static inline bool task_is_dumpable(struct task_struct *task)
{
	return READ_ONCE(rcu_dereference(task->exec_state)->dumpable) ==
	       TASK_DUMPABLE_OWNER;
}
#endif

/*
 * mm_owner() is some task that uses the address space, or NULL; it needs RCU.
 * memcg_serial() names a cgroup, and is never reused.
 */
#ifdef CONFIG_MEMCG
static inline struct task_struct *mm_owner(struct mm_struct *mm)
{
	return rcu_dereference(mm->owner);
}

static inline u64 memcg_serial(struct mem_cgroup *memcg)
{
	return memcg && !mem_cgroup_disabled() ? memcg->css.serial_nr : 0;
}

#define memcg_is_within mem_cgroup_is_descendant
#else
static inline bool memcg_is_within(struct mem_cgroup *memcg,
				   struct mem_cgroup *root)
{
	return true;
}

static inline struct task_struct *mm_owner(struct mm_struct *mm)
{
	return NULL;
}

static inline u64 memcg_serial(struct mem_cgroup *memcg)
{
	return 0;
}

static inline struct mem_cgroup *mem_cgroup_from_task(struct task_struct *task)
{
	return NULL;
}
#endif

#endif /* !KSPAN_PROBING */
#endif /* KSPAN_COMPAT_H */

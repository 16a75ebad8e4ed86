/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernel versions and configurations. */
#ifndef KSPAN_COMPAT_H
#define KSPAN_COMPAT_H

#include <linux/list_lru.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/rmap.h>
#include <linux/sched/coredump.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/swap.h>
#include <linux/version.h>

#define KERNEL_BEFORE(major, minor) \
	(LINUX_VERSION_MAJOR * 256 + LINUX_VERSION_PATCHLEVEL < \
	 (major) * 256 + (minor))

#if defined(HAVE_ZAP_SINGLE)
#define CAN_ZAP true
#define zap_vma_pages_at(vma, start, size) \
	zap_page_range_single(vma, start, size, NULL)
#elif defined(HAVE_ZAP_PAGE_RANGE)
#define CAN_ZAP true
#define zap_vma_pages_at zap_page_range
#else
#define CAN_ZAP false
static inline void zap_vma_pages_at(struct vm_area_struct *vma,
				    unsigned long start, unsigned long size)
{
}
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
#if KERNEL_BEFORE(6, 2)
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

#if KERNEL_BEFORE(6, 3)
static inline void vm_flags_mod(struct vm_area_struct *vma, vm_flags_t set,
				vm_flags_t clear)
{
	vma->vm_flags = (vma->vm_flags | set) & ~clear;
}
#endif

#if KERNEL_BEFORE(6, 4)
static inline void mm_account_reclaimed_pages(unsigned long pages)
{
	if (current->reclaim_state)
		current->reclaim_state->reclaimed_slab += pages;
}
#endif

#if KERNEL_BEFORE(6, 5)
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#if KERNEL_BEFORE(6, 8)
static inline int folio_try_share_anon_rmap_pmd(struct folio *folio,
						struct page *page)
{
	return page_try_share_anon_rmap(page);
}

#define list_lru_add_obj list_lru_add
#define list_lru_del_obj list_lru_del
#endif

#if KERNEL_BEFORE(6, 13)
#define alloc_small_folio(gfp, vma, address) \
	vma_alloc_folio(gfp, 0, vma, address, false)
#define LRU_WALKER(name, item, arg)					\
	enum lru_status name(struct list_head *item,			\
			     struct list_lru_one *list, spinlock_t *lock, \
			     void *arg)
#else
#define alloc_small_folio(gfp, vma, address) \
	vma_alloc_folio(gfp, 0, vma, address)
#define LRU_WALKER(name, item, arg)					\
	enum lru_status name(struct list_head *item,			\
			     struct list_lru_one *list, void *arg)
#endif

/* Starts a shrinker like @model over @lru, which this initialises. */
#if KERNEL_BEFORE(6, 7)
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

/* A fork that failed half way leaves a tree that must not be walked. */
static inline bool mm_is_intact(struct mm_struct *mm)
{
	return !test_bit(MMF_UNSTABLE, &mm->flags) &&
	       !test_bit(MMF_OOM_SKIP, &mm->flags);
}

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

#endif /* KSPAN_COMPAT_H */

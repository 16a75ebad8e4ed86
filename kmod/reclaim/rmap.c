// SPDX-License-Identifier: GPL-2.0-only
#include <linux/interval_tree_generic.h>
#include <linux/kthread.h>
#include <linux/memory_hotplug.h>

#include "kmod/compat.h"
#include "kmod/reclaim/rmap.h"
#include "kmod/reclaim/unmap.h"
#include "kmod/reclaim/zap.h"

/* Entries looked at in one call. */
#define MAX_WALKS 512

/* An anon_vma's tree, whose own functions are not exported. */
#define CHAIN_FIRST(chain)	vma_start_anon_pgoff((chain)->vma)
#define CHAIN_LAST(chain)	(CHAIN_FIRST(chain) + vma_pages((chain)->vma) - 1)

INTERVAL_TREE_DEFINE(struct anon_vma_chain, rb, unsigned long, rb_subtree_last,
		     CHAIN_FIRST, CHAIN_LAST, static inline __maybe_unused,
		     chain)

/* The page at @address, or NULL. @size is that of the entry that decides. */
static struct page *walk(struct mm_struct *mm, unsigned long address,
			 unsigned long *size)
{
	pgd_t *pgdp = pgd_offset(mm, address), pgd = READ_ONCE(*pgdp);
	p4d_t *p4dp, p4d;
	pud_t *pudp, pud;
	pmd_t pmd;
	pte_t pte;

	lockdep_assert_irqs_disabled();
	*size = PUD_SIZE;
	if (!pgd_present(pgd))
		return NULL;
	p4dp = p4d_offset_lockless(pgdp, pgd, address);
	p4d = READ_ONCE(*p4dp);
	if (!p4d_present(p4d))
		return NULL;
	pudp = pud_offset_lockless(p4dp, p4d, address);
	pud = READ_ONCE(*pudp);
	if (!pud_present(pud) || pud_leaf(pud))
		return NULL;

	*size = PMD_SIZE;
	pmd = READ_ONCE(*pmd_offset_lockless(pudp, pud, address));
	if (!pmd_present(pmd))
		return NULL;
	if (pmd_leaf(pmd))
		return pfn_to_online_page(pmd_pfn(pmd));

	*size = PAGE_SIZE;
	pte = ptep_get_lockless(pte_offset_kernel(&pmd, address));
	return pte_present(pte) ? pfn_to_online_page(pte_pfn(pte)) : NULL;
}

/*
 * As fast GUP does, but whatever the protection, and saying how far a hole goes.
 * Page tables wait for our interrupts only while we run in @mm.
 */
static struct folio *get_folio_at(struct mm_struct *mm, unsigned long address,
				  unsigned long *size)
{
	struct folio *folio = NULL;
	struct page *page;
	bool stale;

	local_irq_disable();
	page = walk(mm, address, size);
	if (page)
		folio = page_folio(page);
	if (folio && !folio_try_get(folio))
		folio = NULL;
	stale = folio &&
		(walk(mm, address, size) != page || page_folio(page) != folio);
	local_irq_enable();

	if (!stale)
		return folio;
	folio_put(folio);
	return NULL;
}

/* Stable under RCU, and for as long as the folio is seen to be mapped. */
static struct anon_vma *anon_vma_of(struct folio *folio)
{
	unsigned long mapping = (unsigned long)READ_ONCE(folio->mapping);

	if ((mapping & FOLIO_MAPPING_FLAGS) != FOLIO_MAPPING_ANON ||
	    !folio_mapped(folio))
		return NULL;
	return (struct anon_vma *)(mapping - FOLIO_MAPPING_ANON);
}

/* The slab is SLAB_TYPESAFE_BY_RCU, so lock first and check afterwards. */
static struct anon_vma *trylock_anon_vma(struct folio *folio)
{
	struct anon_vma *anon_vma, *root;

	rcu_read_lock();
	anon_vma = anon_vma_of(folio);
	root = anon_vma ? READ_ONCE(anon_vma->root) : NULL;
	if (!root || !down_read_trylock(&root->rwsem)) {
		anon_vma = NULL;
	} else if (anon_vma_of(folio) != anon_vma || anon_vma->root != root) {
		up_read(&root->rwsem);
		anon_vma = NULL;
	}
	rcu_read_unlock();
	return anon_vma;
}

static struct vm_area_struct *find_mapper(struct anon_vma *anon_vma,
					  struct folio *folio,
					  struct mm_struct *mm,
					  unsigned long address)
{
	pgoff_t first = folio->index, last = first + folio_nr_pages(folio) - 1;
	struct anon_vma_chain *chain;

	for (chain = chain_iter_first(&anon_vma->rb_root, first, last); chain;
	     chain = chain_iter_next(chain, first, last))
		if (chain->vma->vm_mm == mm &&
		    range_in_vma(chain->vma, address, address + 1))
			return chain->vma;
	return NULL;
}

/*
 * Holders of the mmap lock expect reclaim to split a huge entry, but never to
 * clear one. So no call covers a whole one.
 */
static void zap_by_ptes(struct vm_area_struct *vma, unsigned long start,
			unsigned long end)
{
	unmap_pages(vma, start, PAGE_SIZE);
	start += PAGE_SIZE;
	if (start < end)
		unmap_pages(vma, start, end - start);
}

/* Deals with the VMA that maps @folio at @start. Returns how far it got. */
static unsigned long zap_mapper(struct folio *folio, struct mm_struct *mm,
				unsigned long start, unsigned long end)
{
	struct anon_vma *anon_vma = trylock_anon_vma(folio);
	struct vm_area_struct *vma;

	if (!anon_vma)
		return start + PAGE_SIZE;
	vma = find_mapper(anon_vma, folio, mm, start);
	end = vma ? min(end, vma->vm_end) : start + PAGE_SIZE;
	if (vma_is_droppable(vma)) {
		end = pmd_addr_end(start, end);
		zap_by_ptes(vma, start, end);
	}
	up_read(&anon_vma->root->rwsem);
	return end;
}

unsigned long rmap_zap(struct mm_struct *mm, unsigned long start,
		       unsigned long end)
{
	unsigned long limit = min(end, TASK_SIZE_MAX) & PAGE_MASK, size;
	struct folio *folio = NULL;

	if (!CAN_WALK_LOCKLESS)
		return end;

	start = PAGE_ALIGN(start);
	kthread_use_mm(mm);
	for (int i = 0; i < MAX_WALKS && start < limit; i++) {
		folio = get_folio_at(mm, start, &size);
		if (folio)
			break;
		start = round_up(start + 1, size);
	}
	kthread_unuse_mm(mm);

	if (folio) {
		start = zap_mapper(folio, mm, start, limit);
		folio_put(folio);
	}
	return start < limit ? start : end;
}

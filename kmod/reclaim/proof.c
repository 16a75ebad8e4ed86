// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/moduleparam.h>
#include <linux/version.h>
#include <linux/workqueue.h>

#include "kmod/heap/heap.h"
#include "kmod/reclaim/huge_copy.h"
#include "kmod/reclaim/proof.h"
#include "kmod/reclaim/rmap.h"
#include "kmod/reclaim/scratch.h"
#include "kmod/reclaim/unmap.h"
#include "kmod/reclaim/zap.h"

/* The oldest and the newest series that the tests boot, where they boot any. */
#if defined(CONFIG_X86_64) || defined(CONFIG_ARM64)
#define TESTED_KERNELS	"6.1-7.3"
#else
#define TESTED_KERNELS	"none"
#endif

#define SERIES(major, minor) ((major) << 8 | (minor))

/* Reclaim or compaction may have hold of a scratch page for a moment. */
#define TRIES		3

/* The offsets of a hole with marks on both sides. */
#define HOLE_START	(2 * PAGE_SIZE)
#define HOLE_END	(SCRATCH_MARKED - 2 * PAGE_SIZE)

static char *trusted_kernels = TESTED_KERNELS;
module_param(trusted_kernels, charp, 0444);
MODULE_PARM_DESC(trusted_kernels,
		 "Series on which to drop pages, or none (" TESTED_KERNELS ")");

static char *fail_proof = "";
module_param(fail_proof, charp, 0444);
MODULE_PARM_DESC(fail_proof, "For tests: the experiment that is to do nothing");

bool can_copy_huge __ro_after_init;
static const char *drop_reason __ro_after_init;
static const char *huge_reason __ro_after_init = "untried";

/**
 * struct experiment - one use of the internals
 * @name: For fail_proof.
 * @failure: The reason to give if it does not work.
 * @act: Is to drop the scratch memory from offset @from to @to.
 * @from: See @act.
 * @to: Likewise.
 * @ends_small: What is left must be in no huge page.
 */
struct experiment {
	const char *name;
	const char *failure;
	void (*act)(struct mm_struct *mm, unsigned long start, unsigned long end);
	unsigned long from;
	unsigned long to;
	bool ends_small;
};

enum verdict { PROVED, FAILED, NO_SCRATCH };

static void __init zap_locked(struct mm_struct *mm, unsigned long start,
			      unsigned long end)
{
	mmap_read_lock(mm);
	zap_range(mm, start, end, NULL);
	mmap_read_unlock(mm);
}

struct rmap_job {
	struct work_struct work;
	struct mm_struct *mm;
	unsigned long start;
	unsigned long end;
};

static void __init run_rmap_job(struct work_struct *work)
{
	struct rmap_job *job = container_of(work, struct rmap_job, work);

	while (job->start < job->end)
		job->start = rmap_zap(job->mm, job->start, job->end);
}

static void __init zap_unlocked(struct mm_struct *mm, unsigned long start,
				unsigned long end)
{
	struct rmap_job job = { .mm = mm, .start = start, .end = end };

	INIT_WORK_ONSTACK(&job.work, run_rmap_job);
	queue_work(system_dfl_wq, &job.work);
	flush_work(&job.work);
	destroy_work_on_stack(&job.work);
}

/* Drops the end of a huge page, and copies out what lies before. */
static void __init zap_and_copy(struct mm_struct *mm, unsigned long start,
				unsigned long end)
{
	struct broken_pages broken = {};

	mmap_read_lock(mm);
	if (zap_range(mm, start, end, &broken) && broken.count)
		huge_copy_out(mm, broken.addresses[0], start);
	mmap_read_unlock(mm);
}

/*
 * The module keeps idle pages on the promise that it can free them under any
 * pressure, so it needs all of these.
 */
static const struct experiment drops[] __initconst = {
	{ "zap", "zap_failed", zap_locked, HOLE_START, HOLE_END },
	{ "zap", "zap_failed", zap_locked, 0, PMD_SIZE },
	{ "rmap", "rmap_failed", zap_unlocked, HOLE_START, HOLE_END },
};

static const struct experiment copy __initconst = {
	"huge", "failed", zap_and_copy, HOLE_END, PMD_SIZE, .ends_small = true,
};

static enum verdict __init try_once(const struct experiment *experiment,
				    bool huge)
{
	struct scratch scratch;
	bool worked;

	if (!scratch_map(&scratch, huge))
		return NO_SCRATCH;
	if (strcmp(fail_proof, experiment->name))
		experiment->act(scratch.mm, scratch.start + experiment->from,
				scratch.start + experiment->to);
	worked = scratch_has_lost(&scratch, experiment->from, experiment->to) &&
		 !(experiment->ends_small && scratch_is_huge(&scratch));
	scratch_unmap(&scratch);
	return worked ? PROVED : FAILED;
}

static enum verdict __init try(const struct experiment *experiment, bool huge)
{
	enum verdict verdict = NO_SCRATCH;

	for (int i = 0; i < TRIES && verdict != PROVED; i++) {
		verdict = min(verdict, try_once(experiment, huge));
		/* This one clears its entries, whoever has hold of the pages. */
		if (verdict == FAILED && experiment->act == zap_locked)
			break;
	}
	return verdict;
}

static bool __init kernel_is_trusted(void)
{
	unsigned int ours = SERIES(LINUX_VERSION_MAJOR, LINUX_VERSION_PATCHLEVEL);
	u8 oldest[2], newest[2];

	return sscanf(trusted_kernels, "%hhu.%hhu-%hhu.%hhu", &oldest[0],
		      &oldest[1], &newest[0], &newest[1]) == 4 &&
	       ours >= SERIES(oldest[0], oldest[1]) &&
	       ours <= SERIES(newest[0], newest[1]);
}

/* Returns the reason not to drop pages, or NULL. */
static const char * __init prove_drops(void)
{
	if (!kernel_is_trusted())
		return "untrusted_kernel";

	for (int i = 0; i < ARRAY_SIZE(drops); i++) {
		enum verdict verdict = try(&drops[i], false);

		if (verdict == NO_SCRATCH)
			return "no_scratch";
		/* There may be no huge pages to be had. */
		if (verdict == FAILED || try(&drops[i], true) == FAILED)
			return drops[i].failure;
	}
	return NULL;
}

static void __init prove_copy(void)
{
	enum verdict verdict = try(&copy, true);

	can_copy_huge = verdict == PROVED;
	if (verdict == FAILED) {
		huge_reason = copy.failure;
		pr_warn("cannot free partly used huge pages on this kernel\n");
	} else {
		huge_reason = can_copy_huge ? "proved" : "no_scratch";
	}
}

void __init proof_run(void)
{
	drop_reason = prove_drops();
	if (drop_reason) {
		pr_warn("processes must drop their own pages: %s\n", drop_reason);
		return;
	}
	can_zap = true;
	drop_reason = HAVE_ZAP_EXPORT ? "zap_exported" : "zap_not_exported";
	prove_copy();
}

void proof_show(struct seq_file *m)
{
	seq_printf(m, "drop_method %s\n", can_zap ? "zap" : "madvise");
	seq_printf(m, "drop_call %s\n", can_zap ? UNMAP_CALL : "madvise");
	seq_printf(m, "drop_reason %s\n", drop_reason);
	seq_printf(m, "huge_copy %s\n", huge_reason);
}

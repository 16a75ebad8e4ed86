// SPDX-License-Identifier: MIT
/*
 * Several processes may load at once, and whoever gets ahead may go on to use
 * the heap. So what one of them finds wrong counts only if none has.
 */
#include <sys/stat.h>

#include "libshim/shared/audit.h"
#include "libshim/shared/load.h"
#include "libshim/shared/span.h"

#define STAT_BLOCK 512

static int load_batch(struct kspan_shared *heap, unsigned long from)
{
	unsigned long frontier = shared_frontier(heap), chunk = from;
	u64 runs[KSPAN_BATCH_MAX];
	struct kspan_shared_request request = {
		.command = KSPAN_SHARED_LOAD,
		.runs = (uintptr_t)runs,
	};

	while (chunk < frontier && request.count < KSPAN_BATCH_MAX) {
		long length = shared_span_length(heap, chunk);

		if (length < 0)
			return length;
		if (length)
			runs[request.count++] = kspan_run(chunk, length, 0);
		chunk += length ?: 1;
	}
	if (chunk >= frontier)
		chunk = heap->chunks;
	request.run = kspan_run(from, chunk - from, 0);
	return shared_request(heap, &request);
}

/* A copy may have holes in its spans, for which a full tmpfs gives SIGBUS. */
static int back_spans(struct kspan_shared *heap, unsigned long held)
{
	unsigned long frontier = shared_frontier(heap);
	struct stat file;
	int err = os_call(SYS_fstat, heap->file, (long)&file);

	if (err || (size_t)file.st_blocks * STAT_BLOCK >=
		   shared_table_end(heap) + held * KSPAN_CHUNK_SIZE)
		return err;

	for (unsigned long chunk = 0; !err && chunk < frontier; chunk++) {
		long length = shared_span_length(heap, chunk);

		if (length > 0)
			err = shared_chunks_back(heap, chunk, length);
	}
	return err;
}

int shared_load(struct kspan_shared *heap)
{
	struct kspan_shared_request query = { .command = KSPAN_SHARED_QUERY };
	int err = shared_request(heap, &query), verdict;

	if (err || query.loaded == heap->chunks)
		return err;

	/* The module counts departures afresh, and some are yet to be swept. */
	if (!query.loaded)
		WRITE_ONCE(heap->header->departures, UINT64_MAX);

	/* All of it first, since loading punches out what seems to be free. */
	verdict = shared_audit_at_rest(heap);
	while (!err && query.loaded < heap->chunks) {
		unsigned long from = query.loaded;
		int outcome = verdict ?: load_batch(heap, from);

		err = shared_request(heap, &query);
		if (!err && query.loaded == from)
			err = outcome;
	}
	return err ?: back_spans(heap, query.held);
}

// SPDX-License-Identifier: MIT
/*
 * Writes gperftools' text format, which every pprof reads. Its "heapprofile"
 * kind holds plain estimates, and so assumes nothing about how we sample.
 * Nothing here allocates or takes a lock.
 */
#include <fcntl.h>
#include <kspan.h>
#include <stdarg.h>
#include <stdio.h>

#include "libshim/base/os.h"
#include "libshim/base/report.h"
#include "libshim/profile/table.h"

/* The most that one put() adds. */
#define PIECE_MAX 128

struct output {
	long fd;
	long error;	/* the first, as a negative errno */
	size_t length;
	char buffer[2 * KiB];
};

static void flush(struct output *out)
{
	for (size_t done = 0; done < out->length && !out->error;) {
		long result = os_call(SYS_write, out->fd,
				      (long)(out->buffer + done),
				      out->length - done);

		if (result >= 0)
			done += result;
		else if (result != -EINTR)
			out->error = result;
	}
	out->length = 0;
}

static __printf(2, 3) void put(struct output *out, const char *fmt, ...)
{
	va_list args;

	if (out->length + PIECE_MAX > sizeof(out->buffer))
		flush(out);
	va_start(args, fmt);
	out->length += vsnprintf(out->buffer + out->length, PIECE_MAX, fmt,
				 args);
	va_end(args);
}

static void add(struct estimate *sum, const struct estimate *part)
{
	sum->blocks += READ_ONCE(part->blocks);
	sum->bytes += READ_ONCE(part->bytes);
}

/* The sums of the sites from @site up to @end. */
static void put_sums(struct output *out, const struct site *site,
		     const struct site *end)
{
	struct estimate live = { 0 }, ever = { 0 };

	for (; site != end; site = site->older) {
		add(&live, &site->live);
		add(&ever, &site->ever);
	}
	/* Go's pprof refuses bytes without blocks, which a race could show. */
	put(out, "%lu: %lu [%lu: %lu] @", max(live.blocks, !!live.bytes),
	    live.bytes, max(ever.blocks, !!ever.bytes), ever.bytes);
}

static void put_sites(struct output *out)
{
	const struct site *site = newest_site();

	put(out, "heap profile: ");
	put_sums(out, site, NULL);
	put(out, " heapprofile\n");
	for (; site; site = site->older) {
		put_sums(out, site, site->older);
		for (unsigned int i = 0; i < site->depth; i++)
			put(out, " %p", site->frames[i]);
		put(out, "\n");
	}
}

/* Without /proc the profile is still whole, but its addresses stay unnamed. */
static void put_mappings(struct output *out)
{
	long maps = os_call(SYS_openat, AT_FDCWD,
			    (long)"/proc/thread-self/maps",
			    O_RDONLY | O_CLOEXEC);
	long length;

	put(out, "\nMAPPED_LIBRARIES:\n");
	flush(out);
	if (maps < 0)
		return;
	while ((length = os_call(SYS_read, maps, (long)out->buffer,
				 sizeof(out->buffer))) > 0) {
		out->length = length;
		flush(out);
	}
	os_call(SYS_close, maps);
}

int kspan_profile_write(const char *path)
{
	/* It gives away the layout of the address space. */
	struct output out = {
		.fd = os_call(SYS_openat, AT_FDCWD, (long)path,
			      O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
	};

	if (out.fd < 0) {
		errno = (int)-out.fd;
		return -1;
	}
	put_sites(&out);
	put_mappings(&out);
	os_call(SYS_close, out.fd);
	if (!out.error)
		return 0;
	errno = (int)-out.error;
	return -1;
}

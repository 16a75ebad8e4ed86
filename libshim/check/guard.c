// SPDX-License-Identifier: MIT
#include "kmod/pagecache/env.h"
#include "libshim/base/report.h"
#include "libshim/check/guard.h"

/* Neither occurs in UTF-8 text, and a word of either is no user address. */
#define GUARD_BYTE	0xfb
#define POISON_BYTE	0xf5

/* The offset of the first byte that is not @pattern, or else @size. */
static size_t first_change(const char *bytes, size_t size, int pattern)
{
	const unsigned char *byte = (const unsigned char *)bytes;
	size_t at = 0;

	if (!size || (*byte == pattern && !memcmp(byte, byte + 1, size - 1)))
		return size;
	while (at < size && byte[at] == pattern)
		at++;
	return at;
}

static size_t guard_bytes(const struct guarded *block)
{
	return min(block->room - block->size, GUARD_MAX);
}

static size_t poison_bytes(const struct guarded *block)
{
	return min(block->size, QUARANTINE_MAX);
}

static void verify(const struct guarded *block, size_t from, size_t size,
		   int pattern, const char *fault)
{
	size_t at = first_change(block->start + from, size, pattern);

	if (at < size)
		report_fatal("%s at offset %zu of the %zu-byte block at %p",
			     fault, from + at, block->size, block->start);
}

void guard_arm(const struct guarded *block)
{
	memset(block->start + block->size, GUARD_BYTE, guard_bytes(block));
}

bool guard_is_intact(const struct guarded *block)
{
	size_t size = guard_bytes(block);

	return first_change(block->start + block->size, size, GUARD_BYTE) ==
	       size;
}

void guard_verify(const struct guarded *block)
{
	verify(block, block->size, guard_bytes(block), GUARD_BYTE, "overrun");
}

void guard_poison(const struct guarded *block)
{
	memset(block->start, POISON_BYTE, poison_bytes(block));
}

void guard_verify_poison(const struct guarded *block)
{
	static const char fault[] = "write after free";

	verify(block, 0, poison_bytes(block), POISON_BYTE, fault);
	verify(block, block->size, guard_bytes(block), GUARD_BYTE, fault);
}

void guard_double_free(const struct guarded *block)
{
	report_fatal("double free of the %zu-byte block at %p", block->size,
		     block->start);
}

void guard_invalid_free(const void *address, const struct guarded *around)
{
	if (!around)
		report_fatal("invalid free of %p, which is in no live block",
			     address);
	report_fatal("invalid free at offset %td of the %zu-byte block at %p",
		     (const char *)address - around->start, around->size,
		     around->start);
}

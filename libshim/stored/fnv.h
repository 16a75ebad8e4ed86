/* SPDX-License-Identifier: MIT */
/* 64-bit FNV-1a, the checksum of the stored formats. */
#ifndef LIBSHIM_STORED_FNV_H
#define LIBSHIM_STORED_FNV_H

#include <stddef.h>
#include <stdint.h>

#define FNV_BASIS	0xcbf29ce484222325ULL
#define FNV_PRIME	0x100000001b3ULL

/* @sum is FNV_BASIS, or the result for the bytes that come before @data. */
static inline uint64_t fnv_add(uint64_t sum, const void *data, size_t size)
{
	for (const uint8_t *byte = data; size--; byte++)
		sum = (sum ^ *byte) * FNV_PRIME;
	return sum;
}

#endif /* LIBSHIM_STORED_FNV_H */

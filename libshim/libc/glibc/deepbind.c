// SPDX-License-Identifier: MIT
/*
 * The loader takes a symbol's address from the symbol table of the first object
 * in scope that defines it. We change those addresses in glibc's table, so the
 * order of search stays as it is, and every kind of binding is right from the
 * start. A plug-in's own tables could be mended only after its constructors.
 */
#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "libshim/base/extent.h"
#include "libshim/base/os.h"
#include "libshim/heap/heap.h"
#include "libshim/libc/glibc/deepbind.h"
#include "libshim/libc/glibc/foreign.h"

#pragma weak dlsym

/* All that we replace. The aliases, such as __libc_free, stay glibc's. */
static const char names[][20] = {
	"free", "free_sized", "free_aligned_sized", "malloc_usable_size",
	"realloc", "reallocarray", "malloc", "calloc", "aligned_alloc",
	"memalign", "posix_memalign", "valloc", "pvalloc", "malloc_trim",
	"mallopt", "mallinfo", "mallinfo2", "malloc_stats", "malloc_info",
};

#define NAMES (sizeof(names) / sizeof(*names))

struct gnu_hash {
	u32 buckets;
	u32 first_symbol;
	u32 filter_words;
	u32 filter_shift;
	Elf64_Addr filter[];
};

/* The loader has made the addresses in a dynamic section absolute. */
static Elf64_Addr table_address(const struct dl_phdr_info *object, long tag)
{
	const Elf64_Dyn *entry = segment_of(object, PT_DYNAMIC);

	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_ptr;
	return 0;
}

static u32 hash_of(const char *name)
{
	u32 hash = 5381;

	while (*name)
		hash = hash * 33 + *name++;
	return hash;
}

/* glibc has one version of each of our names, or none. */
static Elf64_Sym *find_symbol(const struct dl_phdr_info *libc, const char *name)
{
	const struct gnu_hash *table = (void *)table_address(libc, DT_GNU_HASH);
	const char *strings = (void *)table_address(libc, DT_STRTAB);
	Elf64_Sym *symbols = (void *)table_address(libc, DT_SYMTAB);
	const u32 *buckets, *chains;

	if (!table || !strings || !symbols)
		return NULL;
	buckets = (const u32 *)&table->filter[table->filter_words];
	chains = &buckets[table->buckets];
	for (u32 i = buckets[hash_of(name) % table->buckets]; i; i++) {
		if (!strcmp(strings + symbols[i].st_name, name))
			return &symbols[i];
		if (chains[i - table->first_symbol] & 1)
			break;
	}
	return NULL;
}

/*
 * On arm64 the tables share a segment with the code, which follows the last of
 * them, the relocations. Pages short of those need never be executable again.
 */
static bool precedes_code(const struct dl_phdr_info *libc, Elf64_Addr end)
{
	return end <= max(table_address(libc, DT_RELA),
			  table_address(libc, DT_JMPREL));
}

static void redirect(const struct dl_phdr_info *libc, void *const *targets)
{
	Elf64_Addr start = ~0UL, end = 0;
	Elf64_Sym *symbols[NAMES];

	for (size_t i = 0; i < NAMES; i++) {
		symbols[i] = targets[i] ? find_symbol(libc, names[i]) : NULL;
		if (symbols[i]) {
			start = min(start, (Elf64_Addr)symbols[i]);
			end = max(end, (Elf64_Addr)(symbols[i] + 1));
		}
	}
	start = round_down(start, os_page_size());
	end = round_up(end, os_page_size());
	if (!end || !precedes_code(libc, end) ||
	    os_call(SYS_mprotect, start, end - start, PROT_READ | PROT_WRITE))
		return;

	for (size_t i = 0; i < NAMES; i++)
		if (symbols[i])
			__atomic_store_n(&symbols[i]->st_value,
					 (Elf64_Addr)targets[i] -
					 libc->dlpi_addr, __ATOMIC_RELEASE);
	os_call(SYS_mprotect, start, end - start, PROT_READ);
}

/* The loader's lock on its list keeps other threads out of here. */
static int redirect_if_libc(struct dl_phdr_info *object, size_t size,
			    void *targets)
{
	if (!strstr(object->dlpi_name, "/" LIBC_SO))
		return 0;
	redirect(object, targets);
	return 1;
}

/* Its address would not tell: that may be a stub in the program's PLT. */
static bool malloc_is_ours(void *program)
{
	void *(*allocate)(size_t size) = dlsym(program, "malloc");
	void (*release)(void *block) = dlsym(program, "free");
	void *block = allocate(1);
	bool ours = heap_owns(block);

	release(block);
	return ours;
}

/*
 * No lock is held across dlsym(), which waits for any thread that is running
 * constructors, and one of those may come here too.
 */
void deepbind_prepare(void *program)
{
	static bool done;
	void *targets[NAMES];

	if (__atomic_load_n(&done, __ATOMIC_ACQUIRE) ||
	    !malloc_is_ours(program))
		return;

	foreign_resolve();
	for (size_t i = 0; i < NAMES; i++)
		targets[i] = dlsym(program, names[i]);
	dl_iterate_phdr(redirect_if_libc, targets);
	__atomic_store_n(&done, true, __ATOMIC_RELEASE);
}

/* SPDX-License-Identifier: MIT */
/*
 * kspan for C++17: standard allocators and polymorphic memory resources over
 * the process heap, pools, regions and shared heaps, and a typed object pool.
 */
#ifndef KSPAN_HPP
#define KSPAN_HPP

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <memory_resource>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "kspan.h"

namespace kspan {

namespace detail {

/* Without exceptions, abort, as the standard library does. */
#ifdef __cpp_exceptions
template <class Error, class... Args> [[noreturn]] void fail(Args... args)
{
	throw Error(args...);
}
#else
template <class Error, class... Args> [[noreturn]] void fail(Args...)
{
	std::abort();
}
#endif

template <class T> T *or_bad_alloc(T *pointer)
{
	if (!pointer)
		fail<std::bad_alloc>();
	return pointer;
}

} // namespace detail

/*
 * A source says where memory comes from, and owns nothing. allocate() returns
 * null on failure. Sources with the same id() can free each other's blocks.
 */
class heap_source {
public:
	void *allocate(std::size_t size, std::size_t alignment) const
	{
		if (alignment <= alignof(std::max_align_t))
			return kspan_malloc(size);
		return kspan_aligned_alloc(alignment, size);
	}

	void deallocate(void *block, std::size_t, std::size_t) const noexcept
	{
		kspan_free(block);
	}

	const void *id() const noexcept { return nullptr; }
};

/* What the pool's objects cannot hold, such as a bucket array, is malloc's. */
class pool_source {
public:
	pool_source(kspan_pool *pool) noexcept : pool_(pool) {}

	void *allocate(std::size_t size, std::size_t alignment) const
	{
		if (fits(size, alignment))
			return kspan_pool_alloc(pool_);
		return heap_source().allocate(size, alignment);
	}

	void deallocate(void *block, std::size_t size,
			std::size_t alignment) const noexcept
	{
		if (fits(size, alignment))
			kspan_pool_free(pool_, block);
		else
			kspan_free(block);
	}

	const void *id() const noexcept { return pool_; }

private:
	bool fits(std::size_t size, std::size_t alignment) const noexcept
	{
		return size <= pool_->size && alignment <= pool_->alignment;
	}

	kspan_pool *pool_;
};

class region_source {
public:
	region_source(kspan_region *region) noexcept : region_(region) {}

	void *allocate(std::size_t size, std::size_t alignment) const noexcept
	{
		if (alignment <= alignof(std::max_align_t))
			return kspan_region_alloc(region_, size);
		return kspan_region_aligned_alloc(region_, alignment, size);
	}

	void deallocate(void *block, std::size_t, std::size_t) const noexcept
	{
		kspan_region_free(region_, block);
	}

	const void *id() const noexcept { return region_; }

private:
	kspan_region *region_;
};

/*
 * Blocks are published from the start, so that any member may free them. The
 * handle has one address in every member, so a container may lie in the heap.
 */
class shared_source {
public:
	shared_source(kspan_shared *heap) noexcept : heap_(heap) {}

	void *allocate(std::size_t size, std::size_t alignment) const noexcept
	{
		return kspan_shared_alloc_published(heap_, alignment, size);
	}

	void deallocate(void *block, std::size_t, std::size_t) const noexcept
	{
		kspan_shared_free(heap_, block);
	}

	const void *id() const noexcept { return heap_; }

private:
	kspan_shared *heap_;
};

/* What new is to the process heap. An aggregate is initialised with braces. */
template <class T, class Source, class... Args>
[[nodiscard]] T *create(const Source &source, Args &&...args)
{
	auto give_back = [&source](void *memory) {
		source.deallocate(memory, sizeof(T), alignof(T));
	};
	std::unique_ptr<void, decltype(give_back)> memory(
		detail::or_bad_alloc(source.allocate(sizeof(T), alignof(T))),
		give_back);
	T *object;

	if constexpr (std::is_constructible_v<T, Args...>)
		object = ::new (memory.get()) T(std::forward<Args>(args)...);
	else
		object = ::new (memory.get()) T{ std::forward<Args>(args)... };
	(void)memory.release();
	return object;
}

/* @object is null, or has the very type that it was created with. */
template <class T, class Source>
void destroy(const Source &source, T *object) noexcept
{
	if (!object)
		return;
	object->~T();
	source.deallocate(const_cast<std::remove_cv_t<T> *>(object), sizeof(T),
			  alignof(T));
}

/*
 * As with std::pmr, a container keeps its allocator when it is assigned to, so
 * its elements never come to lie in another heap than it began with. A swap
 * takes the allocator along, as that is the only way to make it well defined.
 */
template <class T, class Source> class basic_allocator : private Source {
public:
	using value_type = T;
	using propagate_on_container_swap = std::true_type;
	using is_always_equal = std::is_empty<Source>;

	using Source::Source;
	basic_allocator() = default;

	template <class U>
	basic_allocator(const basic_allocator<U, Source> &other) noexcept
		: Source(other.source())
	{
	}

	[[nodiscard]] T *allocate(std::size_t count) const
	{
		if (count > PTRDIFF_MAX / sizeof(T))
			detail::fail<std::bad_array_new_length>();
		return static_cast<T *>(detail::or_bad_alloc(
			Source::allocate(count * sizeof(T), alignof(T))));
	}

	void deallocate(T *block, std::size_t count) const noexcept
	{
		Source::deallocate(block, count * sizeof(T), alignof(T));
	}

	const Source &source() const noexcept { return *this; }
};

template <class T, class U, class Source>
bool operator==(const basic_allocator<T, Source> &a,
		const basic_allocator<U, Source> &b) noexcept
{
	return a.source().id() == b.source().id();
}

template <class T, class U, class Source>
bool operator!=(const basic_allocator<T, Source> &a,
		const basic_allocator<U, Source> &b) noexcept
{
	return !(a == b);
}

/*
 * A std::pmr container points at its resource, which has a vtable, so only the
 * process that made the two can use them.
 */
template <class Source>
class basic_resource final : public std::pmr::memory_resource {
public:
	basic_resource() = default;
	explicit basic_resource(Source source) noexcept : source_(source) {}

private:
	void *do_allocate(std::size_t size, std::size_t alignment) override
	{
		return detail::or_bad_alloc(source_.allocate(size, alignment));
	}

	void do_deallocate(void *block, std::size_t size,
			   std::size_t alignment) override
	{
		source_.deallocate(block, size, alignment);
	}

	bool do_is_equal(const memory_resource &other) const noexcept override
	{
		return this == &other;
	}

	Source source_;
};

template <class T> using allocator = basic_allocator<T, heap_source>;
template <class T> using pool_allocator = basic_allocator<T, pool_source>;
template <class T> using region_allocator = basic_allocator<T, region_source>;
template <class T> using shared_allocator = basic_allocator<T, shared_source>;

using heap_resource = basic_resource<heap_source>;
using pool_resource = basic_resource<pool_source>;
using region_resource = basic_resource<region_source>;
using shared_resource = basic_resource<shared_source>;

/* Owns a pool of untyped objects. */
class pool {
public:
	/* Without an alignment, any type of at most @size bytes fits. */
	explicit pool(std::size_t size,
		      std::size_t alignment = alignof(std::max_align_t),
		      unsigned int flags = 0)
		: pool_(kspan_pool_create(size, alignment, flags))
	{
		if (!pool_ && errno == EINVAL)
			detail::fail<std::invalid_argument>(
				"kspan::pool: bad size, alignment or flags");
		detail::or_bad_alloc(pool_.get());
	}

	kspan_pool *get() const noexcept { return pool_.get(); }
	[[nodiscard]] kspan_pool *release() noexcept { return pool_.release(); }

	/* As kspan_pool_trim(): frees empty chunks, and returns their bytes. */
	std::size_t trim() noexcept { return kspan_pool_trim(pool_.get()); }

private:
	struct destroy {
		void operator()(kspan_pool *pool) const noexcept
		{
			kspan_pool_destroy(pool);
		}
	};

	std::unique_ptr<kspan_pool, destroy> pool_;
};

/* Objects that are still live go with the pool, each destructed once. */
template <class T> class object_pool {
public:
	struct deleter {
		object_pool *pool;

		void operator()(T *object) const noexcept
		{
			pool->destroy(object);
		}
	};

	using unique_ptr = std::unique_ptr<T, deleter>;

	explicit object_pool(unsigned int flags = 0)
		: pool_(pool(sizeof(T), alignof(T), flags).release())
	{
	}

	object_pool(const object_pool &) = delete;
	object_pool &operator=(const object_pool &) = delete;

	~object_pool()
	{
		closing_ = true;
		if constexpr (std::is_trivially_destructible_v<T>)
			kspan_pool_destroy(pool_);
		else
			kspan_pool_destroy_each(pool_, [](void *object) {
				static_cast<T *>(object)->~T();
			});
	}

	template <class... Args> [[nodiscard]] T *create(Args &&...args)
	{
		return kspan::create<T>(source{ pool_ },
					std::forward<Args>(args)...);
	}

	template <class... Args> unique_ptr make_unique(Args &&...args)
	{
		return unique_ptr(create(std::forward<Args>(args)...),
				  deleter{ this });
	}

	/* Objects may own each other, and ~object_pool() reaches them all. */
	void destroy(T *object) noexcept
	{
		if (std::is_trivially_destructible_v<T> || !closing_)
			kspan::destroy(source{ pool_ }, object);
	}

	/* As pool::trim(), but destructors that ~object_pool() runs get 0. */
	std::size_t trim() noexcept
	{
		return closing_ ? 0 : kspan_pool_trim(pool_);
	}

private:
	/* Unlike pool_source, it knows that every request fits. */
	struct source {
		kspan_pool *pool;

		void *allocate(std::size_t, std::size_t) const
		{
			return kspan_pool_alloc(pool);
		}

		void deallocate(void *object, std::size_t, std::size_t) const
		{
			kspan_pool_free(pool, object);
		}
	};

	kspan_pool *pool_;
	bool closing_ = false;
};

} // namespace kspan

#endif /* KSPAN_HPP */

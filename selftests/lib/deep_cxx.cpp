// SPDX-License-Identifier: GPL-2.0-only
/* Its operators are those of the C++ library, which comes in with it. */
#include <new>

extern "C" void *cxx_new(std::size_t size)
{
	return operator new(size);
}

extern "C" void cxx_delete(void *block)
{
	operator delete(block);
}

# SPDX-License-Identifier: GPL-2.0-only
# The top level's test targets. selftests/places says what runs where.

PLACES := $(shell grep -o '^[0-9a-z][-.0-9a-z]*' selftests/places)

.PHONY: test selftests $(PLACES:%=test-%)

test: ## Run the selftests on the host and in the guests
	@selftests/run 6.12 6.1 host embedded ioctl numa

$(PLACES:%=test-%): test-%:
	@selftests/run $* $(if $(T),-- $(T))

test-host: ## Run the host's selftests, or only T="lib/fork_test kmod ..."
test-6.12: ## The same in one guest; also test-6.1, test-newest, test-no-zap
test-debug: ## The same on a kernel with KASAN, lockdep and kmemleak
test-debug-newest: ## The same on one built from Debian's newest source
test-arm64: ## The same cross-built for arm64, under qemu-user
test-arm64-16k: ## The same in an arm64 guest; also test-arm64-4k

.PHONY: test-suites
test-suites: ## Run CPython's tests, nginx, Redis, PHP, man and OpenSSH on libshim
	@selftests/run cpython servers

selftests: all ## Build the selftests without running them
	$(MAKE) -C selftests BUILD=$(abspath $(BUILD)) \
		KSPAN_CACHE=$(abspath $(KSPAN_CACHE)) CC='$(CC)' CXX='$(CXX)'

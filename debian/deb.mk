# SPDX-License-Identifier: MIT

.PHONY: deb
deb: ## Build the Debian packages, in build/deb
	@tools/setup build deb
	@debian/make-packages $(VERSION)

test-deb: deb ## Install them in a new Debian 12 root, boot it, purge (as root)

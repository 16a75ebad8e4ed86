# SPDX-License-Identifier: MIT

# The newest heading of the changelog is the one place that has the version.
VERSION		:= $(shell sed -n '/^\#\# /{s/^...\([^ ]*\).*/\1/p;q}' CHANGELOG.md)

PREFIX		?= /usr/local
BINDIR		?= $(PREFIX)/bin
LIBDIR		?= $(PREFIX)/lib
INCLUDEDIR	?= $(PREFIX)/include
DATADIR		?= $(PREFIX)/share

DIST_SETTINGS = $(foreach name,DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR \
	VERSION LIBSHIM_SONAME,$(name)='$($(name))')

.PHONY: install uninstall
install: lib $(BUILD)/bin/kspan ## Install under PREFIX=/usr/local, staged in DESTDIR=
	@$(DIST_SETTINGS) tools/dist/files install

uninstall: ## Remove what "make install" put there
	@$(DIST_SETTINGS) tools/dist/files uninstall

.PHONY: install-dkms uninstall-dkms
install-dkms: ## Have DKMS build the module for every kernel, and load it at boot
	@$(DIST_SETTINGS) tools/dist/dkms install

uninstall-dkms: ## Undo that
	@$(DIST_SETTINGS) tools/dist/dkms uninstall

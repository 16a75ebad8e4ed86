# SPDX-License-Identifier: MIT

PREFIX		?= /usr/local
LIBDIR		?= $(PREFIX)/lib
INCLUDEDIR	?= $(PREFIX)/include

.PHONY: install
install: lib ## Install under PREFIX=/usr/local, staged in DESTDIR=
	install -d $(DESTDIR)$(LIBDIR) $(DESTDIR)$(INCLUDEDIR)
	cp -P --remove-destination $(BUILD)/lib/libshim.* $(DESTDIR)$(LIBDIR)
	install -m 644 libshim/include/* $(DESTDIR)$(INCLUDEDIR)

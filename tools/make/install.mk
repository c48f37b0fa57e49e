# Shared libraries, installation, the Debian package and the source tarball.

.PHONY: install uninstall deb dist

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

# Changes only if the promise of compatibility is ever broken.
ABI_VERSION := 0
LIBRARIES := gcdump gcdump-runtime gcdump-heap
PUBLIC_HEADERS := gcdump/gcdump.h runtime/include/gcdump/host.h runtime/hosts/builtin/include/gcdump/heap.h
SHARED_LIBRARIES := $(LIBRARIES:%=$(BUILD)/lib%.so.$(VERSION))
MONO_MODULE_NAME := libmono-profiler-gcdump.so

$(BUILD)/libgcdump.so.$(VERSION): $(GCDUMP_OBJECTS) $(EVENTPIPE_OBJECTS)
$(BUILD)/libgcdump.so.$(VERSION): private NEEDED := $(GCDUMP_LIBS)
$(BUILD)/libgcdump-runtime.so.$(VERSION): $(RUNTIME_OBJECTS) $(EVENTPIPE_OBJECTS)
$(BUILD)/libgcdump-heap.so.$(VERSION): $(HEAP_OBJECTS) $(BUILD)/libgcdump-runtime.so.$(VERSION) $(BUILD)/libeventpipe.a
$(BUILD)/libgcdump-heap.so.$(VERSION): private NEEDED := $(HEAP_LIBS) -Wl,-rpath,'$$ORIGIN'

# The libraries start threads and register exit handlers, so they must never be unloaded.
$(SHARED_LIBRARIES): $(BUILD)/%.so.$(VERSION): tools/install/symbols.map
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,-soname,$*.so.$(ABI_VERSION),--version-script,$<,-z,nodelete,--no-undefined \
	    $(filter-out $<,$^) $(NEEDED) -o $@
	@ln -sf $(@F) $(BUILD)/$*.so.$(ABI_VERSION)

all: $(SHARED_LIBRARIES)

# A cross build sets HOST_GCDUMP to a gcdump that runs here.
HOST_GCDUMP ?= $(BUILD)/gcdump
$(BUILD)/gcdump.1: $(BUILD)/gcdump
	$(Q)$(HOST_GCDUMP) --manual-page > $@
$(BUILD)/gcdump.bash: $(BUILD)/gcdump
	$(Q)$(HOST_GCDUMP) --bash-completion > $@

library_files = lib$(1).a lib$(1).so lib$(1).so.$(ABI_VERSION) lib$(1).so.$(VERSION) pkgconfig/$(1).pc
MANUAL_PAGE = $(DESTDIR)$(DATADIR)/man/man1/gcdump.1
COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/gcdump
# The loader finds a library in /usr/local/lib only through its cache, and so does Mono.
REFRESH_LOADER_CACHE = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

define install_library
	install -m 644 $(BUILD)/lib$(1).a $(BUILD)/lib$(1).so.$(VERSION) "$(DESTDIR)$(LIBDIR)"
	ln -sf lib$(1).so.$(VERSION) "$(DESTDIR)$(LIBDIR)/lib$(1).so.$(ABI_VERSION)"
	ln -sf lib$(1).so.$(ABI_VERSION) "$(DESTDIR)$(LIBDIR)/lib$(1).so"
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	    -e 's|@VERSION@|$(VERSION)|; s|@PACKAGES@|$(GCDUMP_PACKAGES)|' tools/install/$(1).pc.in | \
	    install -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/$(1).pc"

endef

install: all $(BUILD)/gcdump.1 $(BUILD)/gcdump.bash
	mkdir -p -m 755 "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(INCLUDEDIR)/gcdump"
	install -D -m 755 $(BUILD)/gcdump "$(DESTDIR)$(BINDIR)/gcdump"
	install -m 644 $(PUBLIC_HEADERS) "$(DESTDIR)$(INCLUDEDIR)/gcdump"
	$(foreach library,$(LIBRARIES),$(call install_library,$(library)))
	[ ! -f $(BUILD)/$(MONO_MODULE_NAME) ] || install -m 644 $(BUILD)/$(MONO_MODULE_NAME) "$(DESTDIR)$(LIBDIR)"
	install -D -m 644 $(BUILD)/gcdump.1 "$(MANUAL_PAGE)"
	install -D -m 644 $(BUILD)/gcdump.bash "$(COMPLETION)"
	$(REFRESH_LOADER_CACHE)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/gcdump" "$(MANUAL_PAGE)" "$(COMPLETION)" \
	    $(foreach file,$(MONO_MODULE_NAME) $(foreach library,$(LIBRARIES),$(call library_files,$(library))),"$(DESTDIR)$(LIBDIR)/$(file)") \
	    $(foreach header,$(notdir $(PUBLIC_HEADERS)),"$(DESTDIR)$(INCLUDEDIR)/gcdump/$(header)")
	[ ! -d "$(DESTDIR)$(INCLUDEDIR)/gcdump" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(INCLUDEDIR)/gcdump"
	$(REFRESH_LOADER_CACHE)

deb:
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr LIBDIR=/usr/lib/$(shell $(CC) -print-multiarch)
	tools/install/make-deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

# The working tree, less what is built: this also works in a tree that came from a tarball.
dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/gcdump-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
	    --exclude=node_modules --transform 's|^|gcdump-$(VERSION)/|S' \
	    Makefile README.md CHANGELOG.md LICENSE .ci .clang-format .clang-tidy .gitignore \
	    docs eventpipe gcdump runtime samples tests tools

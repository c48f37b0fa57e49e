# The command as one file that needs no library, for containers that have none.

.PHONY: static

# Only libarchive's xar format needs libxml2, which would bring ICU and libstdc++ along.
STATIC_LIBS = $(filter-out -lxml2,$(shell $(PKG_CONFIG) --static --libs $(GCDUMP_PACKAGES))) -lm

$(BUILD)/gcdump-static: $(COMMAND_OBJECTS) $(BUILD)/libgcdump.a
	$(call say,LINK)
	$(Q)$(LINK) $(COMMAND_LDFLAGS) -static -s $^ -Wl,--start-group $(STATIC_LIBS) -Wl,--end-group -o $@

static: $(BUILD)/gcdump-static

# The sanitizers cannot be linked statically.
test-fixtures: $(if $(SANITIZE),,static)

# The same for arm64, against the libraries that `make setup static-arm64` unpacks.
.PHONY: static-arm64

ARM64_CC ?= aarch64-linux-gnu-gcc
MAKE_FOR_ARM64 = $(if $(wildcard $(ARM64_ROOT)/packages),,$(error arm64's libraries are missing; run "make setup static-arm64")) \
    PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
    PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
    $(MAKE) BUILD=$(BUILD)/arm64 CC="$(ARM64_CC) --sysroot=$(ARM64_ROOT)" AR=aarch64-linux-gnu-ar

static-arm64:
	+$(Q)$(MAKE_FOR_ARM64) static

# Both as a .NET tool. On arm64 itself there is only the one.
.PHONY: nupkg

IS_ARM64 = $(filter aarch64,$(shell uname -m))

nupkg: static $(if $(IS_ARM64),,static-arm64)
	$(Q)tools/install/make-nupkg.sh $(VERSION) $(BUILD)/nupkg $(if $(IS_ARM64),linux-arm64=$(BUILD)/gcdump-static, \
	    linux-x64=$(BUILD)/gcdump-static linux-arm64=$(BUILD)/arm64/gcdump-static)

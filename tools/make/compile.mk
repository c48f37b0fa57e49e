# Flags, and the rule that turns any C file into an object.

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-5s %s\n' $(1) $@)

# A parameter may share the name of its type, which only gcc would count as shadowing. A row of a table may leave
# out its last fields, of which only clang would warn.
IS_CLANG := $(findstring clang,$(shell $(CC) --version))
LEAST_WARNINGS := -Wall -Wextra $(if $(IS_CLANG),-Wno-missing-field-initializers) $(if $(WERROR),-Werror)
WARNINGS := $(LEAST_WARNINGS) -Wpedantic $(if $(IS_CLANG),-Wshadow,-Wshadow=local) -Wconversion -Wstrict-prototypes \
    -Wmissing-prototypes -Wformat=2 -Wundef -Wvla -Wwrite-strings
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# A sanitizer's checks hide from gcc that a variable is set.
SANITIZER_FLAGS += $(if $(SANITIZE),$(if $(IS_CLANG),,-Wno-maybe-uninitialized))
PROJECT_CPPFLAGS = -I. -Iruntime/include -Iruntime/hosts/builtin/include -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64
PROJECT_CFLAGS = -std=c11 -pthread -fPIC -fvisibility=hidden -fstack-protector-strong -ffunction-sections \
    $(WARNINGS) $(SANITIZER_FLAGS)
LINK = $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) -Wl,--gc-sections,-z,relro,-z,now $(LDFLAGS)

objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
c_files_under = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))

$(BUILD)/obj/%.o: %.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# The module for Mono, where Mono's headers are installed, and the C# programs that its tests run.

MONO_INCLUDE := $(shell $(PKG_CONFIG) --cflags-only-I mono-2 2>/dev/null)
MONO_OBJECTS := $(call objects_of,$(call c_files_under,runtime/hosts/mono))

ifneq ($(MONO_INCLUDE),)
$(foreach folder,runtime/hosts/mono tests/mono/programs,$(BUILD)/obj/$(folder)/%.o $(BUILD)/tidy/$(folder)/%.ok): \
    private PROJECT_CPPFLAGS += $(MONO_INCLUDE:-I%=-isystem %)

# Mono's own symbols come from the executable that loads the module. The runtime library's stay inside.
$(BUILD)/libmono-profiler-gcdump.so: $(MONO_OBJECTS) $(BUILD)/libgcdump-runtime.a
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,--exclude-libs,ALL,-z,nodelete $^ -o $@

all: $(BUILD)/libmono-profiler-gcdump.so

$(BUILD)/tests/mono/%_probe.so: $(BUILD)/obj/tests/mono/programs/%_probe.o
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $^ -o $@

test-fixtures: $(BUILD)/tests/mono/malloc_probe.so $(BUILD)/tests/mono/stop_probe.so
endif

$(BUILD)/tests/mono/%.exe: tests/mono/programs/%.cs
	$(call say,MCS)
	@mkdir -p $(@D)
	$(Q)mcs -debug -optimize+ -unsafe -warnaserror $< -out:$@

MONO_PROGRAMS := $(patsubst tests/mono/programs/%.cs,$(BUILD)/tests/mono/%.exe,$(wildcard tests/mono/programs/*.cs))
test-fixtures: $(if $(shell command -v mcs),$(MONO_PROGRAMS))

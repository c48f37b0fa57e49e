# What the tests of collecting run: a scripted runtime, and NativeAOT programs.

$(BUILD)/tests/collect/mock-runtime: $(call objects_of,tests/collect/programs/mock_runtime.c) $(BUILD)/libeventpipe.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

$(BUILD)/tests/collect/no-ptrace: $(call objects_of,tests/collect/programs/no_ptrace.c)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

NATIVE_WEB_silent := -p:EventSourceSupport=false
NATIVE_WEB_old := -p:Framework=net8.0

build/dotnet/NativeWeb-%/NativeWeb: $(wildcard tests/collect/programs/NativeWeb/*)
	$(call say,AOT)
	@mkdir -p $(@D)
	$(Q)DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet publish tests/collect/programs/NativeWeb -c Release --nologo \
	    --use-current-runtime --disable-build-servers -p:NuGetAudit=false $(NATIVE_WEB_$*) \
	    --artifacts-path build/dotnet/.work/NativeWeb-$* -o $(@D) > $(@D).log || { cat $(@D).log; exit 1; }
	@touch $@

test-fixtures: $(BUILD)/tests/collect/mock-runtime $(BUILD)/tests/collect/no-ptrace \
    $(if $(shell dotnet --list-sdks 2>/dev/null),$(foreach variant,default silent old,build/dotnet/NativeWeb-$(variant)/NativeWeb))

# Every shape of heap, close to its memory limit. It takes root and memory cgroups of version 1.
.PHONY: memory-matrix
memory-matrix: $(BUILD)/gcdump build/dotnet/Heaps/Heaps.dll
	$(Q)tests/collect/memory_matrix.sh $(BUILD)/gcdump

.PHONY: soak soak-dying
soak: soak-dying
soak-dying: $(BUILD)/gcdump build/dotnet/ShopHeap/ShopHeap.dll $(BUILD)/tests/collect/dotnet_dying_test
	$(Q)DYING_MOMENTS=6 GCDUMP_TEST_BUILD=$(abspath $(BUILD)) $(BUILD)/tests/collect/dotnet_dying_test

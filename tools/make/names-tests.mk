# What the tests of names run: a NativeAOT program, and a single-file one.

PUBLISH_FOR_NAMES = DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet publish $(1) -c Release --nologo --use-current-runtime \
    --disable-build-servers -p:NuGetAudit=false --artifacts-path build/dotnet/.work/$(notdir $(@D)) -o $(@D) \
    > $(@D).log || { cat $(@D).log; exit 1; }

build/dotnet/NativeShop/Shop.App: $(wildcard tests/names/programs/NativeShop/*)
	$(call say,AOT)
	@mkdir -p $(@D)
	$(Q)$(call PUBLISH_FOR_NAMES,tests/names/programs/NativeShop)
	@touch $@

build/dotnet/Named-single/Named: $(wildcard tests/dotnet/Named/*.cs*)
	$(call say,CSC)
	@mkdir -p $(@D)
	$(Q)$(call PUBLISH_FOR_NAMES,tests/dotnet/Named --self-contained -p:PublishSingleFile=true -p:UseAppHost=true \
	    -p:EnableCompressionInSingleFile=true -p:EnableSingleFileAnalyzer=false -p:Framework=net10.0)
	@touch $@

test-fixtures: $(if $(shell dotnet --list-sdks 2>/dev/null),build/dotnet/NativeShop/Shop.App build/dotnet/Named-single/Named)

# Its calls to libc go through tests/producer/faults.c.
$(BUILD)/tests/names/dotnet_damage_test: TEST_LDFLAGS = $(WRAPPED_CALLS:%=-Wl,--wrap=%) -Wl,--wrap=reallocarray

run-fuzzer-metadata run-fuzzer-runtime: build/dotnet/Named/Named.dll

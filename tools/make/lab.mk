# The emulated machines of tests/lab/. `make setup` before any of these goals prepares all of them.

.PHONY: lab-tools lab-arm64 lab-matrix arm64-fixtures

LAB_PROGRAMS := $(foreach name,Exact Heaps Memory Named Rooted,build/dotnet/$(name)/$(name).dll)

lab-tools: static arm64-fixtures $(LAB_PROGRAMS)

# What the tests put on the arm64 machine beside gcdump: our own host, and the stock collector.
arm64-fixtures: static-arm64
	+$(Q)$(MAKE_FOR_ARM64) $(BUILD)/arm64/samples/shop-heap
	$(Q)cp -L $(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/libjemalloc.so.2 $(BUILD)/arm64/samples
	$(Q)ln -sfn $(firstword $(wildcard $(TEST_TOOLS)/bin/.store/dotnet-gcdump/*/*/*/tools/*/any) none) \
	    $(BUILD)/arm64/stock

test-fixtures: $(if $(SANITIZE),,$(if $(and $(wildcard $(TEST_TOOLS)/lab/arm64),$(wildcard $(ARM64_ROOT))),arm64-fixtures))

# Every version of .NET on arm64, with pages of 4K and of 16K.
lab-arm64: $(BUILD)/gcdump lab-tools $(BUILD)/tests/lab/dotnet_arm64_test
	$(Q)for flavour in arm64 arm64-16k; do \
	    LAB_FLAVOUR=$$flavour LAB_VERSIONS="$(or $(VERSIONS),8 9 10 11)" GCDUMP_TEST_BUILD=$(abspath $(BUILD)) \
	        $(BUILD)/tests/lab/dotnet_arm64_test || exit; done

lab-matrix: static build/dotnet/Heaps/Heaps.dll
	$(Q)GCDUMP_TEST_BUILD=$(abspath $(BUILD)) tests/lab/machine.sh --with build/dotnet/Heaps amd64 tests/lab/matrix.sh

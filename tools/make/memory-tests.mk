# The tests of heaps read from memory and from cores.

# Its calls to libc go through tests/producer/faults.c.
$(BUILD)/tests/memory/dotnet_damage_test: TEST_LDFLAGS = $(WRAPPED_CALLS:%=-Wl,--wrap=%)

run-fuzzer-core: build/dotnet/Rooted/Rooted.dll

# At full length: SOAK_DUMPS dumps on each runtime, and every allocation failed in turn.
.PHONY: soak-memory
soak: soak-memory
soak-memory: all build/dotnet/Rooted/Rooted.dll $(BUILD)/tests/memory/dotnet_soak_test \
    $(BUILD)/tests/memory/dotnet_damage_test
	$(Q)for test in $(filter %_test,$^); do \
	    SOAK_DUMPS=$(SOAK_DUMPS) GCDUMP_TEST_BUILD=$(abspath $(BUILD)) $$test || exit; done

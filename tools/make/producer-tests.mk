# The tests of the target's side. Their calls to libc go through tests/producer/faults.c.

WRAPPED_CALLS := malloc calloc realloc strdup free mmap64 munmap open64 accept4 eventfd pthread_create \
    pwrite64 pread64 send recv
$(BUILD)/tests/producer/%_test: TEST_LDFLAGS := $(WRAPPED_CALLS:%=-Wl,--wrap=%) -Wl,--undefined=faults_clear

$(BUILD)/tests/producer/moody-host: $(call objects_of,tests/producer/programs/moody_host.c) $(BUILD)/libgcdump-runtime.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

test-fixtures: $(BUILD)/tests/producer/moody-host

# The soak test at full length. `make test` runs its short form.
.PHONY: soak
SOAK_DUMPS ?= 1000
soak: all $(BUILD)/tests/producer/soak_test $(if $(shell command -v mcs),$(BUILD)/tests/mono/Busy.exe)
	$(Q)SOAK_DUMPS=$(SOAK_DUMPS) GCDUMP_TEST_BUILD=$(abspath $(BUILD)) $(BUILD)/tests/producer/soak_test

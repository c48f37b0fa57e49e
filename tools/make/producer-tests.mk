# The tests of the target's side. Their calls to libc go through tests/producer/faults.c.

WRAPPED_CALLS := malloc calloc realloc reallocarray strdup strndup asprintf vasprintf free mmap64 munmap open64 accept4 eventfd pthread_create \
    pwrite64 pread64 send recv
$(BUILD)/tests/producer/%_test: TEST_LDFLAGS := $(WRAPPED_CALLS:%=-Wl,--wrap=%) -Wl,--undefined=faults_clear

$(BUILD)/tests/producer/moody-host: $(call objects_of,tests/producer/programs/moody_host.c) $(BUILD)/libgcdump-runtime.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

test-fixtures: $(BUILD)/tests/producer/moody-host

# Compiled against the last release's headers, and linked to today's shared libraries.
$(BUILD)/obj/tests/producer/released/%.o $(BUILD)/tidy/tests/producer/released/%.ok: \
    private PROJECT_CPPFLAGS := -Itests/producer/released $(PROJECT_CPPFLAGS)

$(BUILD)/tests/producer/released-host: $(call objects_of,tests/producer/released/host.c) \
    $(BUILD)/libgcdump-heap.so.$(VERSION) $(BUILD)/libgcdump-runtime.so.$(VERSION)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

test-fixtures: $(BUILD)/tests/producer/released-host

# The runtime library and the built-in heap with musl. No sanitizer runs on it.
MUSL_CC ?= musl-gcc
musl_objects_of = $(patsubst %.c,$(BUILD)/musl/obj/%.o,$(1))

$(BUILD)/musl/obj/tests/%.o: WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
$(BUILD)/musl/obj/%.o: %.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(MUSL_CC) $(PROJECT_CPPFLAGS) $(filter-out $(SANITIZER_FLAGS) -Wshadow,$(PROJECT_CFLAGS)) -O1 \
	    -Werror=implicit-function-declaration -MMD -MP -c $< -o $@

-include $(shell find $(BUILD)/musl/obj -name '*.d' 2>/dev/null)

$(BUILD)/musl/libgcdump-runtime.a: $(patsubst $(BUILD)/%,$(BUILD)/musl/%,$(RUNTIME_OBJECTS) $(EVENTPIPE_OBJECTS))
$(BUILD)/musl/moody-host: $(call musl_objects_of,tests/producer/programs/moody_host.c)
$(BUILD)/musl/shop-heap: $(patsubst $(BUILD)/%,$(BUILD)/musl/%,$(filter-out %/arena.o,$(HEAP_OBJECTS))) \
    $(call musl_objects_of,samples/heap/shop-heap.c samples/heap/sample.c tests/producer/programs/malloc_arena.c)
$(BUILD)/musl/moody-host $(BUILD)/musl/shop-heap: $(BUILD)/musl/libgcdump-runtime.a
	$(call say,LINK)
	$(Q)$(MUSL_CC) -pthread $(filter %.o,$^) $(filter %.a,$^) -o $@

test-fixtures: $(if $(shell command -v $(MUSL_CC)),$(BUILD)/musl/moody-host $(BUILD)/musl/shop-heap)

# The soak tests at full length. `make test` runs their short forms.
.PHONY: soak soak-producer
SOAK_DUMPS ?= 1000
SOAK_EXITS ?= 5000
soak: soak-producer
soak-producer: all $(BUILD)/tests/producer/soak_test $(BUILD)/tests/mono/exit_test \
    $(if $(shell command -v mcs),$(BUILD)/tests/mono/Busy.exe $(BUILD)/tests/mono/Empty.exe)
	$(Q)SOAK_DUMPS=$(SOAK_DUMPS) GCDUMP_TEST_BUILD=$(abspath $(BUILD)) $(BUILD)/tests/producer/soak_test
	$(Q)SOAK_EXITS=$(SOAK_EXITS) GCDUMP_TEST_BUILD=$(abspath $(BUILD)) $(BUILD)/tests/mono/exit_test

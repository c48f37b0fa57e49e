# Each tests/<area>/<name>_test.c is a cmocka program. The other C files directly in tests/<area>/
# are helpers that any test may use. Rules elsewhere add what tests run to `test-fixtures`.

.PHONY: test test-programs test-fixtures

# Where `make setup` puts what it downloads.
TEST_TOOLS = $(or $(GCDUMP_TEST_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gcdump-test-tools)
ARM64_ROOT = $(TEST_TOOLS)/arm64-sysroot

TEST_SOURCES := $(sort $(wildcard tests/*/*_test.c))
# These tests build plain copies of their own, of which a sanitizer would see nothing.
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(if $(SANITIZE),tests/install/% tests/compatibility/last_release%),$(TEST_SOURCES)))
tests_named = $(foreach test,$(TEST_PROGRAMS),$(if $(strip $(foreach text,$(1),$(findstring $(text),$(test)))),$(test)))
CHOSEN_TESTS := $(filter-out $(call tests_named,$(EXCEPT)),$(if $(ONLY),$(call tests_named,$(ONLY)),$(TEST_PROGRAMS)))

$(BUILD)/obj/tests/%.o: WARNINGS := $(LEAST_WARNINGS)
$(BUILD)/libtest-helpers.a: $(call objects_of,$(filter-out %_test.c tests/fuzz/%,$(wildcard tests/*/*.c)))

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o \
    $(addprefix $(BUILD)/,libtest-helpers.a libgcdump-heap.a libgcdump-runtime.a libgcdump.a)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $(TEST_LDFLAGS) $^ -lcmocka $(GCDUMP_LIBS) $(HEAP_LIBS) -o $@

test-programs: all test-fixtures $(CHOSEN_TESTS)

test: test-programs
	$(Q)tools/run-tests.sh $(BUILD) $(CHOSEN_TESTS)

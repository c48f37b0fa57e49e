# Each tests/fuzz/<name>_fuzzer.c is a libFuzzer target, seeded by the files that <name>_seeds.c writes.
# What it finds lands in build/fuzz/<name>.found/.

.PHONY: fuzz run-fuzzers

FUZZ_SECONDS ?= 600
FUZZERS ?= $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZED_LIBRARIES := $(addprefix $(BUILD)/,libtest-helpers.a libgcdump-runtime.a libgcdump.a)

fuzz:
	@$(MAKE) BUILD=build/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined run-fuzzers

run-fuzzers: $(FUZZERS:%=run-fuzzer-%)

ifneq ($(findstring fuzzer,$(SANITIZE)),)
# Adding 0 to a null pointer ends a loop over an empty array, and C2y allows it, but clang checks that together with
# real overflows. So those do not stop a run, and are sought in its log.
SANITIZER_FLAGS += -fsanitize-recover=pointer-overflow
# Tracing comparisons would double the time of this code, whose operands are seldom an input's own bytes.
$(foreach folder,eventpipe/base gcdump/base gcdump/heap gcdump/sources/coreclr tests,$(BUILD)/obj/$(folder)/%.o): \
    PROJECT_CFLAGS += -fno-sanitize-coverage=trace-cmp,indirect-calls
endif

# See tests/fuzz/damage.h.
DAMAGE_FUZZERS := core runtime
$(DAMAGE_FUZZERS:%=$(BUILD)/fuzzers/%_fuzzer): $(BUILD)/obj/tests/fuzz/damage.o
$(DAMAGE_FUZZERS:%=$(BUILD)/fuzzers/%_fuzzer): private TEST_LDFLAGS := -Wl,--wrap=gcd_clr_core_type,--wrap=gcd_space_close
$(DAMAGE_FUZZERS:%=run-fuzzer-%): private FUZZER_FLAGS := -max_len=196 -entropic_scale_per_exec_time=1

# zstd and xz reserve the window that a stream asks for, and touch only as much of it as they unpack.
run-fuzzer-packed: private FUZZER_FLAGS := -malloc_limit_mb=4200

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZED_LIBRARIES)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $(if $(filter %_fuzzer,$@),-fsanitize=fuzzer) $(TEST_LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) \
	    -lcmocka $(GCDUMP_LIBS) -o $@

# To see where a find's memory was allocated, run the fuzzer on its file.
run-fuzzer-%: $(BUILD)/fuzzers/%_fuzzer $(BUILD)/fuzzers/%_seeds
	@mkdir -p $(BUILD)/$*.corpus $(BUILD)/$*.found
	$(Q)$(BUILD)/fuzzers/$*_seeds $(BUILD)/$*.corpus > $(BUILD)/$*.log 2>&1 || { cat $(BUILD)/$*.log; exit 1; }
	$(Q)ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=32 $< -seed=$(or $(TEST_SEED),0) \
	    $(if $(FUZZ_RUNS),-runs=$(FUZZ_RUNS),-max_total_time=$(FUZZ_SECONDS)) -timeout=60 -rss_limit_mb=2048 \
	    -malloc_limit_mb=1024 $(FUZZER_FLAGS) -artifact_prefix=$(BUILD)/$*.found/ $(BUILD)/$*.corpus \
	    2> $(BUILD)/$*.log || { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@! grep 'runtime error' $(BUILD)/$*.log | grep -v 'applying zero offset to null pointer'
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

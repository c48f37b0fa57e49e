# Each tests/fuzz/<name>_fuzzer.c is a libFuzzer target, seeded by the files that <name>_seeds.c writes.
# What it finds lands in build/fuzz/<name>.found/.

.PHONY: fuzz run-fuzzers

FUZZ_SECONDS ?= 600
FUZZERS ?= $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZED_LIBRARIES := $(addprefix $(BUILD)/,libtest-helpers.a libgcdump-runtime.a libgcdump.a)

fuzz:
	@$(MAKE) BUILD=build/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined run-fuzzers

run-fuzzers: $(FUZZERS:%=run-fuzzer-%)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZED_LIBRARIES)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $(if $(filter %_fuzzer,$@),-fsanitize=fuzzer) $^ -lcmocka $(GCDUMP_LIBS) -o $@

run-fuzzer-%: $(BUILD)/fuzzers/%_fuzzer $(BUILD)/fuzzers/%_seeds
	@mkdir -p $(BUILD)/$*.corpus $(BUILD)/$*.found
	$(Q)$(BUILD)/fuzzers/$*_seeds $(BUILD)/$*.corpus
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=2048 -malloc_limit_mb=1024 \
	    -artifact_prefix=$(BUILD)/$*.found/ $(BUILD)/$*.corpus \
	    2> $(BUILD)/$*.log || { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

# The tests of reading and writing files, and the maker of synthetic traces that the benchmarks use too.

$(BUILD)/bench/make-trace: $(call objects_of,tools/bench/make_trace.c tools/bench/shapes.c) \
    $(BUILD)/libgcdump-runtime.a $(BUILD)/libgcdump.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -lm -o $@

test-fixtures: $(BUILD)/bench/make-trace

# Its calls to libc go through tests/producer/faults.c.
$(BUILD)/tests/files/exhaustion_test: TEST_LDFLAGS = $(WRAPPED_CALLS:%=-Wl,--wrap=%)

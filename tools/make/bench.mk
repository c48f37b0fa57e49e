# Benchmarks. BENCH picks among the scripts in tools/bench/, of which "huge" is not run by default.

.PHONY: bench

BENCH ?= commands shop small application shapes mono fork memory pod malloc allocations pods

$(BUILD)/bench/measure: $(call objects_of,tools/bench/measure.c) $(BUILD)/libeventpipe.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

$(BUILD)/bench/malloc-walk: $(call objects_of,tools/bench/malloc_walk.c) $(BUILD)/libgcdump.a
$(BUILD)/bench/library: $(call objects_of,tools/bench/library.c) $(BUILD)/libgcdump.a
$(BUILD)/bench/malloc-walk $(BUILD)/bench/library:
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ $(GCDUMP_LIBS) -o $@

$(BUILD)/bench/no-checksum.so: $(call objects_of,tools/bench/no_checksum.c)
$(BUILD)/bench/slow-disk.so: $(call objects_of,tools/bench/slow_disk.c)
$(BUILD)/bench/no-checksum.so $(BUILD)/bench/slow-disk.so:
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $^ -o $@

bench: all $(addprefix $(BUILD)/bench/,measure malloc-walk library make-trace no-checksum.so slow-disk.so) \
    build/dotnet/ShopHeap/ShopHeap.dll build/dotnet/AppHeap/AppHeap.dll
	$(Q)for name in $(BENCH); do BUILD=$(BUILD) tools/bench/$$name.sh || exit; done

# For `make bench BENCH=pods`.

$(BUILD)/bench/clone-pods: $(call objects_of,tools/bench/clone_pods.c) $(BUILD)/libgcdump.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ $(GCDUMP_LIBS) -o $@

bench: $(BUILD)/bench/clone-pods

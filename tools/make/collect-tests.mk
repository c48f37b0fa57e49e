# The scripted runtime that the tests of collecting talk to.

$(BUILD)/tests/collect/mock-runtime: $(call objects_of,tests/collect/programs/mock_runtime.c) $(BUILD)/libeventpipe.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

test-fixtures: $(BUILD)/tests/collect/mock-runtime

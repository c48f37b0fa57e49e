# The sample of docs/embedding.md.

$(BUILD)/samples/tiny-host: $(BUILD)/obj/samples/tiny-host.o $(BUILD)/libgcdump-runtime.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ -o $@

all: $(BUILD)/samples/tiny-host

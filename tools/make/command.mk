# The gcdump command.

COMMAND_OBJECTS := $(call objects_of,$(call c_files_under,tools/gcdump))

$(BUILD)/gcdump: $(COMMAND_OBJECTS) $(BUILD)/libgcdump.a
	$(call say,LINK)
	$(Q)$(LINK) $^ $(GCDUMP_LIBS) -o $@

all: $(BUILD)/gcdump

# The gcdump command.

COMMAND_OBJECTS := $(call objects_of,$(call c_files_under,tools/gcdump))

$(BUILD)/gcdump: $(COMMAND_OBJECTS) $(BUILD)/libgcdump.a
	$(call say,LINK)
	$(Q)$(LINK) $^ $(filter-out -larchive,$(GCDUMP_LIBS)) -ldl -o $@

all: $(BUILD)/gcdump

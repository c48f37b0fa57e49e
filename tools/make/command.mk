# The gcdump command.

COMMAND_OBJECTS := $(call objects_of,$(call c_files_under,tools/gcdump))
# These calls go through tools/gcdump/memory_budget.c.
COMMAND_LDFLAGS := $(addprefix -Wl$(comma)--wrap=,malloc calloc realloc reallocarray mmap64 write pwrite64 fwrite)

$(BUILD)/gcdump: $(COMMAND_OBJECTS) $(BUILD)/libgcdump.a
	$(call say,LINK)
	$(Q)$(LINK) $(COMMAND_LDFLAGS) $^ $(GCDUMP_LIBS) -o $@

all: $(BUILD)/gcdump

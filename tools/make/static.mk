# The command as one file that needs no library, for containers that have none.

.PHONY: static

# Only libarchive's xar format needs libxml2, which would bring ICU and libstdc++ along.
STATIC_LIBS = $(filter-out -lxml2,$(shell $(PKG_CONFIG) --static --libs $(GCDUMP_PACKAGES))) -lm

$(BUILD)/gcdump-static: $(COMMAND_OBJECTS) $(BUILD)/libgcdump.a
	$(call say,LINK)
	$(Q)$(LINK) -static -s $^ -Wl,--start-group $(STATIC_LIBS) -Wl,--end-group -o $@

static: $(BUILD)/gcdump-static

# The sanitizers cannot be linked statically.
test-fixtures: $(if $(SANITIZE),,static)

# These still list the fields of a type by position.
$(BUILD)/obj/gcdump/analysis/compare/%.o $(BUILD)/obj/tests/analysis/%.o: CPPFLAGS += -Wno-missing-field-initializers

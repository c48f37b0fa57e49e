# This test fails each allocation of the analyses in turn.
$(BUILD)/tests/analysis/any_heap_test: TEST_LDFLAGS := $(addprefix -Wl$(comma)--wrap=,malloc calloc realloc reallocarray strdup strndup)

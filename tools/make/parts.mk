# make causes  checks, on .NET 8 and 10, the cause that gcdump names for each way in which memory grows, and
#              that its advice ends the growth.

.PHONY: causes

causes: $(BUILD)/gcdump $(BUILD)/tests/parts/dotnet_causes_test build/dotnet/Memory/Memory.dll
	$(Q)ALL_CAUSES=1 $(BUILD)/tests/parts/dotnet_causes_test

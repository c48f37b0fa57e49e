# The assembler spends its time in short loops over columns, which -O2 does not unroll.

$(BUILD)/obj/gcdump/sources/trace/%.o: PROJECT_CFLAGS += -funroll-loops

# The libraries. libeventpipe is internal, so each installed library carries its own copy.

EVENTPIPE_OBJECTS := $(call objects_of,$(call c_files_under,eventpipe))
RUNTIME_OBJECTS := $(call objects_of,$(filter-out runtime/hosts/%,$(call c_files_under,runtime)))
HEAP_OBJECTS := $(call objects_of,$(call c_files_under,runtime/hosts/builtin))
GCDUMP_OBJECTS := $(call objects_of,$(call c_files_under,gcdump))

# msgpack-c's package and library were renamed in its version 6.
MSGPACK_PACKAGE := $(shell $(PKG_CONFIG) --exists msgpack-c && echo msgpack-c || echo msgpack)
GCDUMP_PACKAGES := $(MSGPACK_PACKAGE) libarchive zlib libzstd liblzma liblz4 libelf sqlite3 libxxhash jansson nettle
GCDUMP_LIBS := $(shell $(PKG_CONFIG) --libs $(GCDUMP_PACKAGES)) -lm
# After libc, or jemalloc would take over malloc.
HEAP_LIBS := -lc -ljemalloc

$(BUILD)/libeventpipe.a: $(EVENTPIPE_OBJECTS)
$(BUILD)/libgcdump-runtime.a: $(RUNTIME_OBJECTS) $(EVENTPIPE_OBJECTS)
$(BUILD)/libgcdump-heap.a: $(HEAP_OBJECTS)
$(BUILD)/libgcdump.a: $(GCDUMP_OBJECTS) $(EVENTPIPE_OBJECTS)

# Quick append keeps members of the same name from different folders.
$(BUILD)/%.a:
	$(call say,AR)
	@mkdir -p $(@D) && rm -f $@
	$(Q)$(AR) qcs $@ $^

all: $(addprefix $(BUILD)/,libeventpipe.a libgcdump-runtime.a libgcdump-heap.a libgcdump.a)

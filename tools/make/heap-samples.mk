# The samples on the built-in heap, and the demo.

.PHONY: demo

HEAP_SAMPLES := $(addprefix $(BUILD)/samples/,shop-heap leaky-service)

$(HEAP_SAMPLES): $(BUILD)/samples/%: $(BUILD)/obj/samples/heap/%.o $(BUILD)/obj/samples/heap/sample.o \
    $(BUILD)/libgcdump-heap.a $(BUILD)/libgcdump-runtime.a
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $^ $(HEAP_LIBS) -o $@

all: $(HEAP_SAMPLES)

demo: $(BUILD)/gcdump $(BUILD)/samples/leaky-service
	$(Q)samples/heap/demo.sh $(BUILD)

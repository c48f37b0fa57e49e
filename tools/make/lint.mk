# Linters. FILES="a.c b.sh" narrows them; a clang-tidy pass is remembered until its inputs change.

.PHONY: lint lint-layers lint-names lint-circles lint-format lint-tidy lint-shell format

FILES ?= $(shell find .ci eventpipe gcdump runtime samples tests tools -type f -not -path '*/node_modules/*' 2>/dev/null)
C_FILES = $(filter %.c %.h,$(FILES))
SHELL_FILES = $(filter %.sh %.bash .ci/run tests/lab/bin/%,$(FILES))

lint: lint-layers lint-names lint-circles lint-format lint-tidy lint-shell

lint-layers:
	$(Q)tools/check-layers.sh

lint-names:
	$(Q)tools/check-names.sh

lint-circles: $(call objects_of,$(call c_files_under,eventpipe runtime gcdump tools/gcdump))
	$(Q)tools/check-circles.sh $^

lint-format:
	$(Q)$(if $(C_FILES),clang-format --dry-run --Werror $(C_FILES))

lint-shell:
	$(Q)$(if $(SHELL_FILES),shellcheck -x $(SHELL_FILES))

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

# The object stands for the file's headers, generated ones too. The analyzer's budget for one
# function is cut to a fifth, which keeps the whole tree within CI's time.
$(BUILD)/tidy/%.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	$(call say,TIDY)
	@mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- -std=c11 $(PROJECT_CPPFLAGS) $(CPPFLAGS) \
	    -Xclang -analyzer-config -Xclang max-nodes=45000 > $@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

format:
	$(Q)$(if $(C_FILES),clang-format -i $(C_FILES))

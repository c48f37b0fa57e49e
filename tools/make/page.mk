# The report page: built into libgcdump, and linted with the scripts that test it.

.PHONY: lint-types lint-web-format web-format

PAGE_FOLDER := gcdump/report/html/page

$(BUILD)/generated/report_page.inc: tools/embed-page.sh $(wildcard $(PAGE_FOLDER)/*)
	$(call say,PAGE)
	@mkdir -p $(@D)
	$(Q)tools/embed-page.sh $(PAGE_FOLDER) > $@

$(BUILD)/obj/gcdump/report/html/report.o: $(BUILD)/generated/report_page.inc
$(BUILD)/obj/gcdump/report/html/report.o $(BUILD)/tidy/gcdump/report/html/report.ok: PROJECT_CPPFLAGS += -I$(BUILD)/generated

NODE_MODULES = $(TEST_TOOLS)/npm/node_modules
TYPE_CHECK = $(NODE_MODULES)/.bin/tsc --allowJs --checkJs --strict --noEmit --noUnusedLocals \
    --noUnusedParameters --skipLibCheck --target es2022 --moduleResolution bundler --module preserve

PRETTIER = $(NODE_MODULES)/.bin/prettier --print-width 110 --tab-width 4 --log-level warn
WEB_FILES = $(filter %.js %.cjs %.css,$(FILES))

lint: lint-types lint-web-format
format: web-format

lint-web-format:
	$(Q)$(if $(WEB_FILES),$(PRETTIER) --check $(WEB_FILES))

web-format:
	$(Q)$(if $(WEB_FILES),$(PRETTIER) --write $(WEB_FILES))

lint-types:
	$(Q)$(if $(filter $(PAGE_FOLDER)/%.js,$(FILES)),$(TYPE_CHECK) $(wildcard $(PAGE_FOLDER)/*.js))
	$(Q)$(if $(filter tests/%.cjs,$(FILES)),$(TYPE_CHECK) --baseUrl $(NODE_MODULES) \
	    --typeRoots $(NODE_MODULES)/@types --types node $(filter tests/%.cjs,$(FILES)))

# make scorecard  records the samples' leaks and healthy runs, and scores `gcdump leaks` on them.
# make rescore    scores what SERIES holds, and records nothing. ONLY=REGEX picks series by METHOD/NAME.
# Only the first builds samples/dotnet/scorecard and fetches its libraries and PowerShell.

.PHONY: scorecard scorecard-programs rescore

SERIES ?= build/series
ANSWERS = samples/dotnet/Store/answers.json $(wildcard samples/dotnet/scorecard/*/answers.json) \
    tools/scorecard/answers.json
SCORE = $(BUILD)/score $(BUILD)/gcdump $(SERIES) '$(or $(ONLY),.)' $(ANSWERS)

$(BUILD)/score: $(BUILD)/obj/tools/scorecard/score.o
	$(call say,LINK)
	$(Q)$(LINK) $^ -ljansson -o $@

# The project, its name, and shipped or fixed.
define scorecard_program
SCORECARD_PROGRAMS += build/scorecard/$(3)/$(2)/$(2).dll
build/scorecard/$(3)/$(2)/$(2).dll: $(1) $(wildcard $(dir $(1))*.cs samples/dotnet/scorecard/*.*)
	$$(call say,CSC)
	@mkdir -p $$(@D)
	$$(Q)DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet build $(1) -c Release --nologo --disable-build-servers \
	    -p:NuGetAudit=false -p:Libraries=$(3) --artifacts-path build/scorecard/.work/$(3) -o $$(@D) \
	    > $$(@D).log || { cat $$(@D).log; exit 1; }
	@touch $$@
endef
$(foreach project,$(wildcard samples/dotnet/scorecard/*/*.csproj),$(foreach libraries,shipped fixed,\
    $(eval $(call scorecard_program,$(project),$(basename $(notdir $(project))),$(libraries)))))

build/scorecard/powershell/pwsh:
	$(call say,TOOL)
	$(Q)DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet tool install PowerShell --version 7.6.10 --tool-path $(@D) > /dev/null

scorecard-programs: $(SCORECARD_PROGRAMS) build/scorecard/powershell/pwsh build/dotnet/Store/Store.dll

scorecard: $(BUILD)/gcdump $(BUILD)/score scorecard-programs
	$(Q)tools/scorecard/record-all.sh $(BUILD)/gcdump $(SERIES) '$(or $(ONLY),.)' $(ANSWERS)
	$(Q)$(SCORE)

rescore: $(BUILD)/gcdump $(BUILD)/score
	$(Q)$(SCORE)

test-fixtures: $(BUILD)/score

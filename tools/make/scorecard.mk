# make scorecard  records the Store sample's leaks and healthy runs, and scores `gcdump leaks` on them.
# make rescore    scores what SERIES holds, and records nothing.

.PHONY: scorecard rescore

SERIES ?= build/series
SCORE = $(BUILD)/score $(BUILD)/gcdump samples/dotnet/Store/answers.json $(SERIES)

$(BUILD)/score: $(BUILD)/obj/tools/scorecard/score.o
	$(call say,LINK)
	$(Q)$(LINK) $^ -ljansson -o $@

scorecard: $(BUILD)/gcdump $(BUILD)/score build/dotnet/Store/Store.dll
	$(Q)tools/scorecard/record-all.sh $(BUILD)/gcdump $(SERIES)
	$(Q)$(SCORE)

rescore: $(BUILD)/gcdump $(BUILD)/score
	$(Q)$(SCORE)

test-fixtures: $(BUILD)/score

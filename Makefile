# make [all]      the command, the libraries and the samples, in build/
# make setup      installs what is missing for the goals named with it
# make demo       dumps a leaking sample and names the leak
# make test       all tests; ONLY=text picks those whose path holds the text
# make lint       clang-format, clang-tidy, shellcheck and the type checks
# make static, install, uninstall, deb, dist, bench, scorecard, soak, fuzz, format, clean
#
# SANITIZE=address,undefined or SANITIZE=thread builds and tests in a folder of its own.

comma := ,
VERSION := $(shell sed -n 's/^.define EP_VERSION "\(.*\)"/\1/p' eventpipe/base/version.h)
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean setup
MAKEFLAGS += --no-builtin-rules --no-print-directory

ifneq ($(filter setup,$(MAKECMDGOALS)),)
# What can be built depends on what is installed, so the other goals wait for a fresh make.
LATER_GOALS := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: $(LATER_GOALS)
setup:
	@tools/setup.sh $(LATER_GOALS)
	$(if $(LATER_GOALS),@$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) $(LATER_GOALS))
$(LATER_GOALS): setup
	@:
else
FIRST_RULES := $(addprefix tools/make/,compile.mk libraries.mk command.mk tests.mk)
include $(FIRST_RULES) $(filter-out $(FIRST_RULES),$(sort $(wildcard tools/make/*.mk)))

clean:
	rm -rf $(BUILD)
endif
